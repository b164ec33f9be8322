//! Firmware images: what goes where in memory, and what the source called it.

mod debug;

use object::elf::{FileHeader32, PT_LOAD};
use object::read::elf::{ElfFile32, FileHeader, ProgramHeader};
use object::{Endianness, Object, ObjectKind, ObjectSection, ObjectSymbol, SymbolKind};

pub use debug::{Debug, Global, Member, Type, find_member};

#[derive(Clone, Debug, Default)]
pub struct Image {
    pub segments: Vec<Segment>,
    pub entry: u64,
    /// ELF's `e_machine`.
    pub machine: Option<u16>,
    /// The chip that the image says it is for.
    pub device: Option<String>,
    /// In order of address.
    pub symbols: Vec<Symbol>,
    pub debug: Debug,
}

#[derive(Clone, Debug)]
pub struct Segment {
    pub address: u64,
    pub bytes: Vec<u8>,
    /// How much room it takes when the program runs; what lies past `bytes` is zero by then.
    pub reserved: u64,
}

#[derive(Clone, Debug)]
pub struct Symbol {
    pub name: String,
    pub address: u64,
    pub size: u64,
    pub is_data: bool,
    /// It belongs to no section, so it may be a mere number.
    pub is_absolute: bool,
}

impl Image {
    /// The error is a clause that says what is wrong and what to do.
    pub fn from_elf(bytes: &[u8]) -> Result<Self, String> {
        let damaged = |error: object::Error| format!("it is damaged ({error}); build or copy it again");
        match object::FileKind::parse(bytes) {
            Ok(object::FileKind::Elf32) => {}
            Ok(object::FileKind::Elf64) => {
                return Err("it is a 64-bit program; build it with the chip's cross compiler".into());
            }
            _ => return Err("it is not an ELF file; give the file that the linker wrote".into()),
        }
        let file = ElfFile32::<Endianness>::parse(bytes).map_err(damaged)?;
        if file.kind() != ObjectKind::Executable {
            return Err("it is not a linked program; link it first".into());
        }
        let endian = file.endian();
        let header: &FileHeader32<Endianness> = file.elf_header();
        let mut image = Self { entry: file.entry(), machine: Some(header.e_machine(endian).0), ..Self::default() };
        for segment in file.elf_program_headers().iter().filter(|segment| segment.p_type(endian) == PT_LOAD) {
            let data = segment.data(endian, bytes).map_err(|()| "it is cut short; build or copy it again")?;
            let (address, reserved) = (segment.p_paddr(endian).into(), segment.p_memsz(endian).into());
            image.segments.push(Segment { address, bytes: data.to_vec(), reserved });
        }
        for section in file.sections().filter(|section| section.name().is_ok_and(|name| name.ends_with(".deviceinfo")))
        {
            let words = section.data().map_err(damaged)?.split(|byte| !byte.is_ascii_alphanumeric());
            // The name is the last string in the note.
            image.device =
                words.rev().find(|word| word.len() > 3).map(|word| String::from_utf8_lossy(word).into_owned());
        }
        for symbol in file
            .symbols()
            .filter(|symbol| symbol.section_index().is_some() || symbol.is_global() && !symbol.is_undefined())
        {
            let name = symbol.name().map_err(damaged)?;
            if !name.is_empty() && !name.starts_with(['.', '$']) && symbol.kind() != SymbolKind::Section {
                let is_absolute = symbol.section_index().is_none();
                let is_data = symbol.kind() == SymbolKind::Data;
                image.symbols.push(Symbol {
                    name: name.into(),
                    address: symbol.address(),
                    size: symbol.size(),
                    is_data,
                    is_absolute,
                });
            }
        }
        image.symbols.sort_by_key(|symbol| (symbol.address, symbol.size));
        let section = |name: &str| file.section_by_name(name).and_then(|section| section.data().ok()).unwrap_or(&[]);
        image.debug = Debug::read(section, file.is_little_endian())
            .map_err(|error| format!("its debugging information is damaged ({error}); build it again"))?;
        Ok(image)
    }

    /// The error has the byte offset of the line at fault.
    pub fn from_hex(text: &str) -> Result<Self, (std::ops::Range<usize>, String)> {
        let (mut image, mut base, mut entry, mut offset) = (Self::default(), 0, None, 0);
        for line in text.split_inclusive(['\n', '\r']) {
            let place = offset..offset + line.trim_end().len();
            offset += line.len();
            if line.trim().is_empty() {
                continue;
            }
            match ihex::Record::from_record_string(line.trim())
                .map_err(|error| (place, format!("this is not an Intel HEX record: {error}")))?
            {
                ihex::Record::Data { offset, value } => {
                    image.segments.push(Segment { address: base + u64::from(offset), reserved: 0, bytes: value });
                }
                ihex::Record::ExtendedSegmentAddress(segment) => base = u64::from(segment) << 4,
                ihex::Record::ExtendedLinearAddress(upper) => base = u64::from(upper) << 16,
                ihex::Record::StartSegmentAddress { cs, ip } => entry = Some((u64::from(cs) << 4) + u64::from(ip)),
                ihex::Record::StartLinearAddress(address) => entry = Some(address.into()),
                ihex::Record::EndOfFile => {
                    image.entry = entry.or(image.segments.iter().map(|segment| segment.address).min()).unwrap_or(0);
                    return Ok(image);
                }
            }
        }
        let end = text.trim_end().len();
        Err((end..end, "the end-of-file record is missing, so the image is cut short".into()))
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.symbols.iter().find(|symbol| symbol.name == name)
    }

    /// The function or variable that holds an address, or else the label just before it.
    pub fn symbol_at(&self, address: u64) -> Option<&Symbol> {
        let before = &self.symbols[..self.symbols.partition_point(|symbol| symbol.address <= address)];
        let sized =
            before.iter().rev().find(|symbol| symbol.size > 0).filter(|symbol| address < symbol.address + symbol.size);
        sized.or(before.iter().rfind(|symbol| !symbol.is_absolute).filter(|symbol| symbol.size == 0))
    }

    /// The addresses of a function's code, copies that were inlined included.
    pub fn code_of(&self, function: &str) -> Vec<std::ops::Range<u64>> {
        // Compilers name their specialised copies `name.part.0` and the like.
        let named = self
            .symbols
            .iter()
            .filter(|symbol| !symbol.is_data && !symbol.is_absolute && symbol.name.split('.').next() == Some(function));
        let described = self.debug.functions.iter().filter(|(name, _)| name == function).map(|(_, code)| code.clone());
        named.map(|symbol| symbol.address..symbol.address + symbol.size.max(1)).chain(described).collect()
    }
}
