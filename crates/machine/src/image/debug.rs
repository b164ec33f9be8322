//! What DWARF says of lines, functions, and variables with fixed addresses.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use gimli::{AttributeValue, EndianSlice, RunTimeEndian, UnitOffset, constants as dw};

type Reader<'a> = EndianSlice<'a, RunTimeEndian>;
type Entry<'a> = gimli::DebuggingInformationEntry<Reader<'a>>;

/// Types and chains of declarations nest no deeper than this in a sound file.
const MAX_DEPTH: u32 = 32;

#[derive(Clone, Debug, Default)]
pub struct Debug {
    pub files: Vec<String>,
    /// In order of address: some code, its file and its line.
    pub lines: Vec<(Range<u64>, usize, u32)>,
    /// Where a statement starts that has no code of its own, since the next starts there too.
    pub empty_lines: Vec<(u64, usize, u32)>,
    pub functions: Vec<(String, Range<u64>)>,
    pub globals: Vec<Global>,
    pub enumerators: HashMap<String, i64>,
}

#[derive(Clone, Debug)]
pub struct Global {
    pub name: String,
    /// The function it is static in, or else its file without the extension.
    pub owner: String,
    pub address: u64,
    pub ty: Arc<Type>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Type {
    /// Enumerations and pointers too.
    Integer {
        bytes: u64,
        signed: bool,
        names: Vec<(String, i64)>,
    },
    Float {
        bytes: u64,
    },
    Array {
        element: Arc<Type>,
        length: u64,
    },
    Record {
        bytes: u64,
        members: Vec<Member>,
    },
    /// Only the size is known.
    Opaque {
        bytes: u64,
    },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Member {
    /// Empty for an anonymous struct or union.
    pub name: String,
    pub offset: u64,
    /// For a bit field: its lowest bit, counted from `offset`, and its width.
    pub bits: Option<(u8, u8)>,
    pub ty: Arc<Type>,
}

/// Looks inside anonymous members too.
pub fn find_member(members: &[Member], name: &str) -> Option<Member> {
    members.iter().find_map(|member| match &*member.ty {
        _ if member.name == name => Some(member.clone()),
        Type::Record { members, .. } if member.name.is_empty() => {
            find_member(members, name).map(|inner| Member { offset: member.offset + inner.offset, ..inner })
        }
        _ => None,
    })
}

impl Type {
    pub fn bytes(&self) -> u64 {
        match self {
            Self::Integer { bytes, .. }
            | Self::Float { bytes }
            | Self::Record { bytes, .. }
            | Self::Opaque { bytes } => *bytes,
            Self::Array { element, length } => element.bytes().saturating_mul(*length),
        }
    }
}

impl Debug {
    pub(super) fn read<'a>(section: impl Fn(&str) -> &'a [u8], little_endian: bool) -> gimli::Result<Self> {
        let endian = if little_endian { RunTimeEndian::Little } else { RunTimeEndian::Big };
        let dwarf = gimli::Dwarf::load(|id| gimli::Result::Ok(EndianSlice::new(section(id.name()), endian)))?;
        let mut units = Vec::new();
        let mut headers = dwarf.units();
        while let Some(header) = headers.next()? {
            units.push(dwarf.unit(header)?);
        }
        let mut reader = Units { dwarf: &dwarf, units: &units, types: HashMap::new(), debug: Self::default() };
        for unit in 0..units.len() {
            reader.lines(unit)?;
            reader.entries(unit)?;
        }
        let mut debug = reader.debug;
        debug.lines.sort_by_key(|(code, ..)| code.start);
        debug.globals.sort_by(|a, b| (a.address, &a.name).cmp(&(b.address, &b.name)));
        debug.globals.dedup_by(|a, b| (a.address, &a.name) == (b.address, &b.name));
        Ok(debug)
    }

    /// Each piece of code with its file and line. A line without code has the first byte of the next.
    pub fn rows(&self) -> impl Iterator<Item = (Range<u64>, &str, u32)> {
        let starts = self.empty_lines.iter().map(|&(address, file, line)| (address..address + 1, file, line));
        self.lines.iter().cloned().chain(starts).map(|(code, file, line)| (code, self.files[file].as_str(), line))
    }

    pub fn line_at(&self, address: u64) -> Option<(&str, u32)> {
        let (code, file, line) = self.lines[..self.lines.partition_point(|(code, ..)| code.start <= address)].last()?;
        code.contains(&address).then(|| (self.files[*file].as_str(), *line))
    }
}

/// An entry, with the index of its unit.
#[derive(Clone)]
struct Node<'a>(usize, Entry<'a>);

struct Units<'a, 'u> {
    dwarf: &'u gimli::Dwarf<Reader<'a>>,
    units: &'u [gimli::Unit<Reader<'a>>],
    types: HashMap<(usize, UnitOffset), Arc<Type>>,
    debug: Debug,
}

impl<'a> Units<'a, '_> {
    fn text(&self, unit: usize, value: AttributeValue<Reader<'a>>) -> Option<String> {
        Some(self.dwarf.attr_string(&self.units[unit], value).ok()?.to_string_lossy().into_owned())
    }

    fn lines(&mut self, unit: usize) -> gimli::Result<()> {
        let Some(program) = self.units[unit].line_program.clone() else { return Ok(()) };
        let (mut rows, mut open, mut files) = (program.rows(), None, HashMap::new());
        // The linker moves the code that it drops to address 0.
        let mut dropped = None;
        while let Some((header, row)) = rows.next_row()? {
            let is_dropped = *dropped.get_or_insert(row.address() == 0);
            match open.take().filter(|_| !is_dropped) {
                Some((start, file, line)) if start < row.address() => {
                    self.debug.lines.push((start..row.address(), file, line))
                }
                other => self.debug.empty_lines.extend(other),
            }
            if row.end_sequence() {
                dropped = None;
            } else if let (Some(line), Some(file)) = (row.line(), row.file(header)) {
                let file = *files.entry(row.file_index()).or_insert_with(|| {
                    let folder = file.directory(header).and_then(|folder| self.text(unit, folder)).unwrap_or_default();
                    let path =
                        std::path::Path::new(&folder).join(self.text(unit, file.path_name()).unwrap_or_default());
                    // A relative name starts where the compiler ran, which may since have moved to where we are.
                    let home = self.units[unit]
                        .comp_dir
                        .map(|home| std::path::Path::new(&*home.to_string_lossy()).join(&path));
                    let path = home.filter(|built| built.exists()).unwrap_or(path);
                    let here = std::env::current_dir().unwrap_or_default();
                    self.debug.files.push(path.strip_prefix(here).unwrap_or(&path).display().to_string());
                    self.debug.files.len() - 1
                });
                open = Some((row.address(), file, line.get() as u32));
            }
        }
        Ok(())
    }

    fn follow(&self, Node(unit, entry): &Node<'a>, attribute: gimli::DwAt) -> Option<Node<'a>> {
        let (unit, offset) = match entry.attr_value(attribute)? {
            AttributeValue::UnitRef(offset) => (*unit, offset),
            AttributeValue::DebugInfoRef(offset) => self
                .units
                .iter()
                .enumerate()
                .find_map(|(index, unit)| Some((index, offset.to_unit_offset(&unit.header)?)))?,
            _ => return None,
        };
        Some(Node(unit, self.units[unit].entry(offset).ok()?))
    }

    /// The entry that has an attribute: this one, or the declaration that it completes.
    fn holder(&self, node: &Node<'a>, attribute: gimli::DwAt) -> Option<Node<'a>> {
        let origin = |node: &Node<'a>| {
            self.follow(node, dw::DW_AT_abstract_origin).or_else(|| self.follow(node, dw::DW_AT_specification))
        };
        std::iter::successors(Some(node.clone()), origin)
            .take(MAX_DEPTH as usize)
            .find(|node| node.1.has_attr(attribute))
    }

    fn name(&self, node: &Node<'a>) -> Option<String> {
        let Node(unit, entry) = self.holder(node, dw::DW_AT_name)?;
        self.text(unit, entry.attr_value(dw::DW_AT_name)?)
    }

    fn entries(&mut self, unit: usize) -> gimli::Result<()> {
        let units = self.units;
        let file = units[unit].name.map(|name| name.to_string_lossy().into_owned()).unwrap_or_default();
        let stem = std::path::Path::new(&file).file_stem().unwrap_or_default().to_string_lossy().into_owned();
        let mut owners = vec![(-1, stem)];
        let mut cursor = units[unit].entries();
        while let Some(entry) = cursor.next_dfs()? {
            let (node, depth) = (Node(unit, entry.clone()), entry.depth());
            owners.retain(|(owner_depth, _)| *owner_depth < depth);
            match entry.tag() {
                dw::DW_TAG_subprogram | dw::DW_TAG_inlined_subroutine => {
                    let Some(name) = self.name(&node) else { continue };
                    let mut ranges = self.dwarf.die_ranges(&units[unit], entry)?;
                    while let Some(range) = ranges.next()? {
                        self.debug.functions.extend((range.begin > 0).then(|| (name.clone(), range.begin..range.end)));
                    }
                    owners.push((depth, name));
                }
                dw::DW_TAG_enumeration_type => _ = self.ty(Some(node), 0),
                dw::DW_TAG_variable => {
                    let (Some(address), Some(name)) = (self.address(&node), self.name(&node)) else { continue };
                    let declared =
                        self.holder(&node, dw::DW_AT_type).and_then(|holder| self.follow(&holder, dw::DW_AT_type));
                    let (ty, owner) =
                        (self.ty(declared, 0), owners.last().map(|(_, owner)| owner.clone()).unwrap_or_default());
                    self.debug.globals.push(Global { name, owner, address, ty });
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// The one operation that an attribute's location consists of.
    fn operation(&self, Node(unit, entry): &Node<'a>, attribute: gimli::DwAt) -> Option<gimli::Operation<Reader<'a>>> {
        let mut operations = entry.attr_value(attribute)?.exprloc_value()?.operations(self.units[*unit].encoding());
        operations.next().ok()?.filter(|_| matches!(operations.next(), Ok(None)))
    }

    fn address(&self, node: &Node<'a>) -> Option<u64> {
        match self.operation(node, dw::DW_AT_location)? {
            gimli::Operation::Address { address } => Some(address),
            gimli::Operation::AddressIndex { index } => self.dwarf.address(&self.units[node.0], index).ok(),
            _ => None,
        }
        .filter(|&address| address != 0)
    }

    fn children(&self, Node(unit, entry): &Node<'a>, tag: gimli::DwTag) -> Vec<Node<'a>> {
        let mut found = Vec::new();
        if let Ok(mut tree) = self.units[*unit].entries_tree(Some(entry.offset()))
            && let Ok(root) = tree.root()
        {
            let mut children = root.children();
            while let Ok(Some(child)) = children.next() {
                found.extend((child.entry().tag() == tag).then(|| Node(*unit, child.entry().clone())));
            }
        }
        found
    }

    fn ty(&mut self, node: Option<Node<'a>>, depth: u32) -> Arc<Type> {
        let Some(node) = node.filter(|_| depth < MAX_DEPTH) else { return Arc::new(Type::Opaque { bytes: 0 }) };
        let key = (node.0, node.1.offset());
        if !self.types.contains_key(&key) {
            let ty = self.new_type(&node, depth + 1);
            self.types.insert(key, ty);
        }
        self.types[&key].clone()
    }

    fn new_type(&mut self, node: &Node<'a>, depth: u32) -> Arc<Type> {
        let bytes = number(node, dw::DW_AT_byte_size).unwrap_or(0);
        let inner = self.follow(node, dw::DW_AT_type);
        Arc::new(match node.1.tag() {
            dw::DW_TAG_base_type => match node.1.attr_value(dw::DW_AT_encoding) {
                Some(AttributeValue::Encoding(dw::DW_ATE_float)) => Type::Float { bytes },
                encoding => {
                    let signed =
                        matches!(encoding, Some(AttributeValue::Encoding(dw::DW_ATE_signed | dw::DW_ATE_signed_char)));
                    Type::Integer { bytes, signed, names: Vec::new() }
                }
            },
            dw::DW_TAG_pointer_type | dw::DW_TAG_reference_type => {
                let bytes = if bytes == 0 { self.units[node.0].encoding().address_size.into() } else { bytes };
                Type::Integer { bytes, signed: false, names: Vec::new() }
            }
            dw::DW_TAG_enumeration_type => {
                let value = |child: &Node<'a>| match child.1.attr_value(dw::DW_AT_const_value)? {
                    AttributeValue::Sdata(value) => Some(value),
                    other => Some(other.udata_value()? as i64),
                };
                let children = self.children(node, dw::DW_TAG_enumerator);
                let names: Vec<_> =
                    children.iter().filter_map(|child| Some((self.name(child)?, value(child)?))).collect();
                self.debug.enumerators.extend(names.iter().cloned());
                let signed = matches!(*self.ty(inner, depth), Type::Integer { signed: true, .. })
                    || names.iter().any(|(_, value)| *value < 0);
                Type::Integer { bytes, signed, names }
            }
            dw::DW_TAG_array_type => {
                let dimensions = self.children(node, dw::DW_TAG_subrange_type);
                return dimensions.iter().rev().fold(self.ty(inner, depth), |element, dimension| {
                    let length = number(dimension, dw::DW_AT_count)
                        .or(number(dimension, dw::DW_AT_upper_bound).map(|last| last.wrapping_add(1)));
                    Arc::new(Type::Array { element, length: length.unwrap_or(0) })
                });
            }
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type => {
                let mut children = self.children(node, dw::DW_TAG_inheritance);
                children.extend(self.children(node, dw::DW_TAG_member));
                children.retain(|child| !child.1.has_attr(dw::DW_AT_declaration));
                Type::Record { bytes, members: children.iter().map(|child| self.member(child, depth)).collect() }
            }
            _ => return self.ty(inner, depth),
        })
    }

    fn member(&mut self, node: &Node<'a>, depth: u32) -> Member {
        let ty = self.ty(self.follow(node, dw::DW_AT_type), depth);
        let offset = match self.operation(node, dw::DW_AT_data_member_location) {
            Some(gimli::Operation::PlusConstant { value }) => value,
            _ => number(node, dw::DW_AT_data_member_location).unwrap_or(0),
        };
        let name = self.name(node).unwrap_or_default();
        let Some(width) = number(node, dw::DW_AT_bit_size) else { return Member { name, offset, bits: None, ty } };
        // The older attribute counts from the top bit of the storage unit, and may be negative.
        let lowest = number(node, dw::DW_AT_data_bit_offset).unwrap_or_else(|| {
            let from_top = match node.1.attr_value(dw::DW_AT_bit_offset) {
                Some(AttributeValue::Sdata(value)) => value as u64,
                _ => number(node, dw::DW_AT_bit_offset).unwrap_or(0),
            };
            let end = offset.wrapping_add(number(node, dw::DW_AT_byte_size).unwrap_or(ty.bytes()));
            end.wrapping_mul(8).wrapping_sub(from_top).wrapping_sub(width)
        });
        Member { name, offset: lowest / 8, bits: Some(((lowest % 8) as u8, width.min(56) as u8)), ty }
    }
}

fn number(node: &Node<'_>, attribute: gimli::DwAt) -> Option<u64> {
    node.1.attr_value(attribute)?.udata_value()
}
