//! A long state as a tree of interned chunks. Loading and saving touch only the chunks that differ.

use engine::{Control, Interner, InternerCursor, Limit};

const CHUNK_WORDS: usize = 8;
/// How many indices fit in a chunk.
const FAN_OUT: usize = 2 * CHUNK_WORDS;
/// How many indices may stand in a key.
const MAX_TOP: usize = 8;

pub type Changes = Vec<(usize, [u64; CHUNK_WORDS])>;

/// One thread's unpacked state.
pub struct Workspace<'a> {
    pub words: Vec<u64>,
    /// The indices of the chunks last loaded or saved, leaves first. Zero is no chunk.
    levels: Vec<Vec<u32>>,
    /// The leaves that may have changed since. The first `always` are checked without being marked.
    dirty: Vec<usize>,
    always: usize,
    changed: Vec<usize>,
    interner: &'a Interner,
    cursor: InternerCursor,
}

fn level_sizes(words: usize) -> Vec<usize> {
    std::iter::successors(Some(words.div_ceil(CHUNK_WORDS)), |&size| (size > MAX_TOP).then(|| size.div_ceil(FAN_OUT)))
        .collect()
}

/// How many words of a key a state of this length takes.
pub fn top_words(words: usize) -> usize {
    level_sizes(words).last().map_or(0, |size| size.div_ceil(2))
}

fn pack(indices: &[u32], words: &mut [u64]) {
    for (word, pair) in words.iter_mut().zip(indices.chunks(2)) {
        *word = u64::from(pair[0]) | u64::from(pair.get(1).copied().unwrap_or(0)) << 32;
    }
}

impl<'a> Workspace<'a> {
    /// `unmarked` are the words that change without a call of [`Workspace::mark`].
    pub fn new(interner: &'a Interner, words: usize, unmarked: impl Iterator<Item = usize>) -> Self {
        let mut dirty: Vec<_> = unmarked.map(|word| word / CHUNK_WORDS).collect();
        dirty.sort_unstable();
        dirty.dedup();
        Self {
            words: vec![0; words.next_multiple_of(CHUNK_WORDS)],
            levels: level_sizes(words).into_iter().map(|size| vec![0; size]).collect(),
            always: dirty.len(),
            dirty,
            changed: Vec::new(),
            interner,
            cursor: InternerCursor::default(),
        }
    }

    #[inline]
    pub fn mark(&mut self, word: usize) {
        if self.dirty.last() != Some(&(word / CHUNK_WORDS)) {
            self.dirty.push(word / CHUNK_WORDS);
        }
    }

    /// Replaces the whole state.
    pub fn fill(&mut self, words: &[u64]) {
        self.words[..words.len()].copy_from_slice(words);
        self.dirty.extend(0..self.levels[0].len());
    }

    /// Copies the chunks that may have changed since the last load or save.
    pub fn copy_changes(&mut self, changes: &mut Changes) {
        self.dirty[self.always..].sort_unstable();
        changes.clear();
        for leaves in self.dirty.chunk_by(|one, other| one == other) {
            changes.push((leaves[0], self.words.as_chunks().0[leaves[0]]));
        }
    }

    /// Makes them again, on the state that they were made on.
    pub fn redo(&mut self, changes: &Changes) {
        for (leaf, chunk) in changes {
            self.words.as_chunks_mut().0[*leaf] = *chunk;
            self.dirty.push(*leaf);
        }
    }

    /// Undoes every change since the last load or save.
    pub fn discard(&mut self) {
        for &leaf in self.dirty.iter().filter(|&&leaf| self.levels[0][leaf] != 0) {
            self.words[leaf * CHUNK_WORDS..][..CHUNK_WORDS].copy_from_slice(self.interner.get(self.levels[0][leaf]));
        }
        self.dirty.truncate(self.always);
    }

    /// There must be no unsaved changes.
    pub fn load(&mut self, top: &[u64]) {
        self.load_children(self.levels.len() - 1, 0, top);
    }

    fn load_children(&mut self, level: usize, first: usize, packed: &[u64]) {
        for offset in 0..(self.levels[level].len() - first).min(2 * packed.len()) {
            let (at, index) = (first + offset, (packed[offset / 2] >> (32 * (offset % 2))) as u32);
            if std::mem::replace(&mut self.levels[level][at], index) != index {
                match level {
                    0 => self.words[at * CHUNK_WORDS..][..CHUNK_WORDS].copy_from_slice(self.interner.get(index)),
                    _ => self.load_children(level - 1, at * FAN_OUT, self.interner.get(index)),
                }
            }
        }
    }

    pub fn save(&mut self, control: &Control, top: &mut [u64]) -> Result<(), Limit> {
        self.changed.clear();
        for &leaf in &self.dirty {
            let (chunk, index) = (&self.words[leaf * CHUNK_WORDS..][..CHUNK_WORDS], &mut self.levels[0][leaf]);
            if *index == 0 || self.interner.get(*index) != chunk {
                *index = self.interner.intern(control, &mut self.cursor, chunk)?;
                self.changed.push(leaf);
            }
        }
        self.dirty.truncate(self.always);
        self.changed.sort_unstable();
        for level in 1..self.levels.len() {
            self.changed.iter_mut().for_each(|at| *at /= FAN_OUT);
            self.changed.dedup();
            for &at in &self.changed {
                let (children, mut chunk) = (&self.levels[level - 1][at * FAN_OUT..], [0; CHUNK_WORDS]);
                pack(children, &mut chunk);
                self.levels[level][at] = self.interner.intern(control, &mut self.cursor, &chunk)?;
            }
        }
        pack(&self.levels[self.levels.len() - 1], top);
        Ok(())
    }
}
