//! Families that vary by `#if`: one build for each configuration that preprocesses differently.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::PathBuf;

use machine::Products;
use solve::bdd::Bdd;
use syntax::Result;
use toolchain::Build;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

use crate::program::{cores, in_parallel};
use crate::tokens::words;
use crate::{Program, Space, Target};

/// Past this many ways to set the options that the sources mention, a sample is built.
const MAX_CONFIGURATIONS: usize = 1024;

pub struct Built {
    pub programs: Vec<Program>,
    pub unbuilt: Bdd,
    /// How the builds were shared, as a sentence.
    pub note: String,
}

/// Products that are compiled alike, with the flags and the name of one.
struct Configuration {
    products: Bdd,
    flags: Vec<String>,
    name: String,
}

pub fn build(space: &mut Space, target: &Target, sources: &[PathBuf]) -> Result<Built> {
    // Which files are read depends on the options, and which options matter depends on the files.
    let (mut relevant, mut scanned) = (BTreeSet::new(), HashSet::new());
    add_mentioned(space, &target.build.flags.join(" ").replace("-D", " "), &mut relevant);
    let (configurations, digests) = loop {
        let features: Vec<_> = relevant.iter().copied().collect();
        let parts =
            space.partition(space.valid, &features, MAX_CONFIGURATIONS).unwrap_or_else(|| pairwise(space, &features));
        let configurations: Vec<_> = parts.into_iter().map(|products| configure(space, products)).collect();
        let results = in_parallel(&configurations, cores(), |configuration| {
            target
                .compile(Build::preprocess, sources, configuration.flags.clone(), &configuration.name)
                .map(|text| digest(&text))
        });
        let (digests, files): (Vec<_>, Vec<_>) = results.into_iter().collect::<Result<Vec<_>>>()?.into_iter().unzip();
        for file in files.into_iter().flatten().filter(|file| scanned.insert(file.clone())) {
            // The compiler's own headers come and go with each run, and mention no options.
            let text = std::fs::read(file).unwrap_or_default();
            add_mentioned(space, &String::from_utf8_lossy(&text), &mut relevant);
        }
        if relevant.len() == features.len() {
            break (configurations, digests);
        }
    };
    let distinct = merge(space, configurations, digests);
    let images = in_parallel(&distinct, cores(), |configuration| {
        target.compile(Build::run, sources, configuration.flags.clone(), &configuration.name)
    });
    let (images, builds) = (images.into_iter().collect::<Result<Vec<_>>>()?, distinct.len());
    let digests: Vec<_> = images.iter().map(|image| xxh3_128(image)).collect();
    let mut seen = HashSet::new();
    let images = images.iter().zip(digests.clone()).filter(|(_, digest)| seen.insert(*digest));
    let (mut programs, mut unbuilt) = (Vec::new(), space.valid);
    for (configuration, (image, _)) in merge(space, distinct, digests).into_iter().zip(images) {
        let firmware = target.load(image, &configuration.name)?;
        unbuilt = space.sets.without(unbuilt, configuration.products);
        programs.push(Program { firmware, products: Products::Given(configuration.products), flags: None });
    }
    let note = format!("Configurations: {}. Builds: {builds}. Distinct images: {}.", space.count(), programs.len());
    Ok(Built { programs, unbuilt, note })
}

/// Joins each configuration to the first with its digest.
fn merge(space: &mut Space, configurations: Vec<Configuration>, digests: Vec<u128>) -> Vec<Configuration> {
    let (mut merged, mut first) = (Vec::<Configuration>::new(), BTreeMap::new());
    for (configuration, digest) in configurations.into_iter().zip(digests) {
        let index = *first.entry(digest).or_insert(merged.len());
        match merged.get_mut(index) {
            Some(same) => same.products = space.sets.or(same.products, configuration.products),
            None => merged.push(configuration),
        }
    }
    merged
}

/// A hash of preprocessed code with its line numbers, and the files that it came from.
fn digest(text: &[u8]) -> (u128, BTreeSet<String>) {
    let (mut hash, mut files) = (Xxh3::new(), BTreeSet::new());
    let (mut line, text) = (0_u64, String::from_utf8_lossy(text));
    for content in text.lines() {
        match content.strip_prefix("# ").and_then(|marker| marker.split_once(" \"")) {
            Some((number, rest)) => {
                line = number.parse().unwrap_or(0);
                files.extend(rest.rsplit_once('"').map(|(file, _)| unescape(file)));
                continue;
            }
            None if content.trim().is_empty() => {}
            None => [&line.to_le_bytes()[..], content.as_bytes()].into_iter().for_each(|bytes| hash.update(bytes)),
        }
        line += 1;
    }
    (hash.digest128(), files)
}

/// Line markers write a file's name as a C string.
fn unescape(name: &str) -> String {
    let (mut bytes, mut rest) = (Vec::new(), name.as_bytes());
    while let [first, tail @ ..] = rest {
        let (byte, later) = match (first, tail) {
            (b'\\', [a @ b'0'..=b'3', b @ b'0'..=b'7', c @ b'0'..=b'7', later @ ..]) => {
                ((a & 7) << 6 | (b & 7) << 3 | c & 7, later)
            }
            (b'\\', [escaped, later @ ..]) => (*escaped, later),
            _ => (*first, tail),
        };
        bytes.push(byte);
        rest = later;
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn add_mentioned(space: &mut Space, text: &str, relevant: &mut BTreeSet<usize>) {
    let names: HashSet<_> = words(text).filter_map(|word| word.strip_prefix("CONFIG_")).collect();
    // A macro may paste a name together from its start, as in `CONFIG_##option`.
    let pasted: Vec<_> =
        text.match_indices("##").filter_map(|(at, _)| words(&text[..at]).next_back()?.strip_prefix("CONFIG")).collect();
    let is_mentioned = |name: &str| {
        names.contains(name)
            || names.contains("")
            || names.contains(name.trim_end_matches("_MODULE"))
            || pasted.iter().any(|start| name.starts_with(start.trim_start_matches('_')))
    };
    relevant
        .extend((0..space.model.features.len()).filter(|&feature| is_mentioned(&space.model.features[feature].name)));
    for (condition, _) in
        space.model.settings.iter().filter(|(name, _)| is_mentioned(name)).flat_map(|(_, values)| values)
    {
        let set = condition.to_set(&mut space.sets, &space.variable_of);
        relevant.extend(space.features_of(set));
    }
}

fn configure(space: &mut Space, products: Bdd) -> Configuration {
    let product = space.sets.smallest(products).expect("a part has a product");
    let names = space.names(&product);
    let mut flags: Vec<_> =
        names.iter().filter(|name| words(name).eq([**name])).map(|name| format!("-DCONFIG_{name}=1")).collect();
    let name = format!("the configuration {{{}}}", names.join(", "));
    for (name, values) in &space.model.settings {
        let value = values.iter().find(|(condition, _)| {
            let set = condition.to_set(&mut space.sets, &space.variable_of);
            space.sets.contains(set, &product)
        });
        flags.extend(value.map(|(_, value)| format!("-DCONFIG_{name}={value}")));
    }
    Configuration { products, flags, name }
}

/// Ways to set some features, among which is each pair of values that a product can have.
fn pairwise(space: &mut Space, features: &[usize]) -> Vec<Bdd> {
    let literals: Vec<_> =
        features.iter().flat_map(|&feature| [false, true].map(|value| (space.variable_of[feature], value))).collect();
    let (mut covered, mut sample) = (vec![vec![false; literals.len()]; literals.len()], Vec::new());
    for (first, second) in
        (0..literals.len()).flat_map(|first| (first..literals.len()).map(move |second| (first, second)))
    {
        if covered[first][second] {
            continue;
        }
        let (mut products, mut chosen) =
            (space.sets.with(space.valid, [literals[first], literals[second]]), vec![first, second]);
        if products.is_empty() {
            continue;
        }
        for off in (0..literals.len()).step_by(2) {
            let gain = |literal: usize| chosen.iter().filter(|&&other| !covered[literal][other]).count();
            let better = off + usize::from((gain(off + 1), (off / 2 + sample.len()) % 2) > (gain(off), 0));
            let narrowed = space.sets.with(products, [literals[better]]);
            chosen.push(if narrowed.is_empty() { better ^ 1 } else { better });
            products = if narrowed.is_empty() { products } else { narrowed };
        }
        chosen.iter().for_each(|&one| chosen.iter().for_each(|&other| covered[one][other] = true));
        sample.push(products);
    }
    sample
}
