//! The firmware's variables, down to single numbers.

use machine::image::Type;

use crate::simulator::{Board, board};

/// How a number is held in memory.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Cell {
    /// In the simulator's state.
    pub offset: usize,
    pub bytes: u8,
    /// Its lowest bit and its width.
    pub bits: (u8, u8),
    pub signed: bool,
    pub is_float: bool,
}

impl Cell {
    pub fn unsigned(offset: usize, bytes: u8) -> Self {
        Self { offset, bytes, bits: (0, 8 * bytes), signed: false, is_float: false }
    }

    /// `None` if the type is not that of a number.
    pub fn of(offset: usize, ty: &Type, bits: Option<(u8, u8)>) -> Option<Self> {
        let whole = match *ty {
            Type::Integer { bytes: bytes @ 1..=8, signed, .. } => {
                Self { signed, ..Self::unsigned(offset, bytes as u8) }
            }
            Type::Float { bytes: bytes @ (4 | 8) } => Self { is_float: true, ..Self::unsigned(offset, bytes as u8) },
            _ => return None,
        };
        let field = bits.map_or(whole, |bits| Self { bits, bytes: (bits.0 + bits.1).div_ceil(8), ..whole });
        Some(field).filter(|field| field.bytes <= 8 && field.bits.1 > 0)
    }

    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - self.bits.1)
    }

    #[inline]
    pub fn raw(self, state: &[u8]) -> u64 {
        board::read(state, self.offset, self.bytes) >> self.bits.0 & self.mask()
    }

    #[inline]
    pub fn set_raw(self, state: &mut [u8], raw: u64) {
        let kept = board::read(state, self.offset, self.bytes) & !(self.mask() << self.bits.0);
        board::write(state, self.offset, self.bytes, kept | (raw & self.mask()) << self.bits.0);
    }

    #[inline]
    pub fn integer(self, state: &[u8]) -> i64 {
        ir::UnaryOp::Wrap { bits: self.bits.1, signed: self.signed }.apply(self.raw(state) as i64)
    }

    #[inline]
    pub fn number(self, state: &[u8]) -> f64 {
        match (self.is_float, self.bytes) {
            (true, 4) => f32::from_bits(self.raw(state) as u32).into(),
            (true, _) => f64::from_bits(self.raw(state)),
            _ if self.signed => self.integer(state) as f64,
            _ => self.raw(state) as f64,
        }
    }

    /// The least and greatest values of an integer.
    pub fn limits(self) -> (f64, f64) {
        let most = (self.mask() >> u8::from(self.signed)) as f64;
        (if self.signed { -most - 1.0 } else { 0.0 }, most)
    }

    /// An integer takes the nearest value that it can hold, as a sensor would give.
    #[inline]
    pub fn set_number(self, state: &mut [u8], number: f64) {
        let raw = match (self.is_float, self.bytes) {
            (true, 4) => (number as f32).to_bits().into(),
            (true, _) => number.to_bits(),
            _ => {
                let (least, most) = self.limits();
                let whole = number.clamp(least, most).round();
                if self.signed { whole as i64 as u64 } else { whole as u64 }
            }
        };
        self.set_raw(state, raw);
    }

    pub fn text(self, state: &[u8]) -> String {
        match (self.is_float, self.bytes) {
            (true, 4) => format!("{:?}", self.number(state) as f32),
            (true, _) => format!("{:?}", self.number(state)),
            _ if self.signed => self.integer(state).to_string(),
            _ => self.raw(state).to_string(),
        }
    }
}

/// One number in memory.
#[derive(Clone, Debug)]
pub(crate) struct Leaf {
    /// Such as `filter.history[3]`.
    pub name: String,
    /// The name up to its first index: an array is ranked as a whole.
    pub group: String,
    pub address: u64,
    pub cell: Cell,
}

impl Leaf {
    pub fn addresses(&self) -> std::ops::Range<u64> {
        self.address..self.address + u64::from(self.cell.bytes)
    }

    /// Whether it is, or is part of, what `name` names.
    pub fn is_under(&self, name: &str) -> bool {
        self.name.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
    }
}

/// A variable in writable memory.
pub(crate) struct Object {
    /// With its owner, as in `step.count`, if several share its name.
    pub name: String,
    pub qualified: String,
    pub address: u64,
    pub ty: std::sync::Arc<Type>,
}

pub(crate) fn objects(board: &Board) -> Vec<Object> {
    let image = &board.firmware.image;
    let globals = &image.debug.globals;
    let described = globals.iter().map(|global| {
        let qualified = format!("{}.{}", global.owner, global.name);
        let is_shared = globals.iter().filter(|other| other.name == global.name).count() > 1;
        let name = if is_shared { qualified.clone() } else { global.name.clone() };
        Object { name, qualified, address: global.address, ty: global.ty.clone() }
    });
    let others = image.symbols.iter().filter(|symbol| symbol.is_data && symbol.size > 0);
    let others =
        others.filter(|symbol| globals.iter().all(|global| global.address != symbol.address)).map(|symbol| Object {
            name: symbol.name.clone(),
            qualified: symbol.name.clone(),
            address: symbol.address,
            ty: Type::Opaque { bytes: symbol.size }.into(),
        });
    let top = board.firmware.chip.memory_at(board.firmware.chip.settings.stack_top as u64 - 1);
    let is_in_ram = |object: &Object| {
        board.locate(object.address, object.ty.bytes()).is_some()
            && board.firmware.chip.memory_at(object.address).map(|found| found.0.variable)
                == top.map(|found| found.0.variable)
    };
    described.chain(others).filter(is_in_ram).collect()
}

/// In order of address.
pub(crate) fn leaves(board: &Board, objects: &[Object]) -> Vec<Leaf> {
    let mut leaves = Vec::new();
    objects
        .iter()
        .for_each(|object| flatten(board, object.name.clone(), object.address, &object.ty, None, &mut leaves));
    leaves.sort_by_key(|leaf| leaf.address);
    leaves
}

fn flatten(board: &Board, name: String, address: u64, ty: &Type, bits: Option<(u8, u8)>, out: &mut Vec<Leaf>) {
    let Some(offset) = board.locate(address, 1) else { return };
    let mut add = |name: String, address, cell: Cell| {
        if board.locate(address, cell.bytes.into()).is_some() {
            out.push(Leaf { group: name.split('[').next().unwrap_or_default().into(), name, address, cell });
        }
    };
    match ty {
        _ if let Some(cell) = Cell::of(offset, ty, bits) => add(name, address, cell),
        Type::Array { element, length } if element.bytes() > 0 => (0..*length).for_each(|index| {
            flatten(board, format!("{name}[{index}]"), address + index * element.bytes(), element, None, out);
        }),
        Type::Record { members, .. } => members.iter().for_each(|member| {
            let name = if member.name.is_empty() { name.clone() } else { format!("{name}.{}", member.name) };
            flatten(board, name, address + member.offset, &member.ty, member.bits, out);
        }),
        Type::Opaque { bytes: bytes @ (1 | 2 | 4) } => add(name, address, Cell::unsigned(offset, *bytes as u8)),
        _ => (0..ty.bytes())
            .for_each(|at| add(format!("{name}[{at}]"), address + at, Cell::unsigned(offset + at as usize, 1))),
    }
}
