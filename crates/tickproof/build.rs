//! Lists the files of `examples/`, for the binary to carry.

use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn list(folder: &Path, prefix: &str, lines: &mut Vec<String>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let (name, path) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        match () {
            () if name.starts_with('.') => {}
            () if path.is_dir() => list(&path, &format!("{prefix}{name}/"), lines)?,
            () => lines.push(format!("({:?}, include_bytes!({path:?})),", format!("{prefix}{name}"))),
        }
    }
    Ok(())
}

fn main() -> io::Result<()> {
    let variable = |name| PathBuf::from(env::var_os(name).expect("Cargo sets it"));
    // `bundled` is a link to the examples, which `cargo package` follows. Some checkouts have no links.
    let package = variable("CARGO_MANIFEST_DIR");
    let folder = Some(package.join("bundled")).filter(|link| link.is_dir()).unwrap_or(package.join("../../examples"));
    println!("cargo::rerun-if-changed={}", folder.canonicalize()?.display());
    let mut lines = Vec::new();
    list(&folder, "", &mut lines)?;
    lines.sort();
    fs::write(variable("OUT_DIR").join("examples.rs"), format!("&[{}]", lines.join("\n")))
}
