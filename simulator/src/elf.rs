//! Gives an object's sections addresses and applies its relocations, as a linker and a loader would.

use crate::Fault;
use crate::memory::{from_bytes, to_bytes};
use object::read::elf::{ElfFile, FileHeader, SectionHeader, Sym};
use object::{
    LittleEndian, Object as _, ObjectSection, ObjectSymbol, ObjectSymbolTable, Relocation, RelocationFlags,
    RelocationTarget, SymbolSection, elf,
};

/// GCN objects lie across a multiple of 4 GiB, so that a lost carry shows. R600 addresses `.text` from zero.
const GCN_BASE: u64 = (1 << 32) - 0x1000;
/// Symbols that the object does not define get addresses from here, where there is no memory.
const UNDEFINED_BASE: u64 = GCN_BASE + (1 << 30);
/// Where GCN's scratch memory is. Code that has no descriptor for it in registers asks the loader.
pub const SCRATCH_ADDRESS: u64 = (1 << 35) - 256;
pub const SCRATCH_SWIZZLE_BIT: u32 = 1 << 31;
const MAX_SECTION_BYTES: u64 = 1 << 28;

pub struct Section {
    pub name: String,
    pub address: u64,
    pub bytes: Vec<u8>,
    pub is_loaded: bool,
    pub is_writable: bool,
    pub is_code: bool,
}

pub struct Symbol {
    pub name: String,
    pub address: u64,
    pub size: u64,
    /// Its `STT_*` type.
    pub kind: u8,
    pub is_defined: bool,
}

pub struct Object {
    pub flags: u32,
    pub os_abi: u8,
    pub sections: Vec<Section>,
    pub symbols: Vec<Symbol>,
}

impl Object {
    pub fn load(bytes: &[u8]) -> Result<Object, Fault> {
        match object::FileKind::parse(bytes) {
            Ok(object::FileKind::Elf32) => load::<elf::FileHeader32<LittleEndian>>(bytes),
            Ok(object::FileKind::Elf64) => load::<elf::FileHeader64<LittleEndian>>(bytes),
            _ => Err("it is not an ELF file".into()),
        }
    }

    pub fn is_r600(&self) -> bool {
        (1..0x20).contains(&(self.flags & 0xff))
    }

    /// Whether that is a name of its processor.
    pub fn is_for(&self, name: &str) -> bool {
        ranchero_gcn_isa::Processor::from_name(name).is_ok_and(|processor| processor.machine == self.flags as u8)
            || ranchero_r600_isa::Processor::from_elf_flags(self.flags).is_some_and(|processor| processor.name == name)
    }

    pub fn section(&self, name: &str) -> Option<&Section> {
        self.sections.iter().find(|section| section.name == name)
    }

    pub fn symbol(&self, name: &str) -> Option<&Symbol> {
        self.symbols.iter().find(|symbol| symbol.name == name && symbol.is_defined)
    }

    /// The bytes from that address to the end of its section.
    pub fn bytes_at(&self, address: u64) -> Option<&[u8]> {
        let (index, offset) = self.locate(address)?;
        Some(&self.sections[index].bytes[offset..])
    }

    fn locate(&self, address: u64) -> Option<(usize, usize)> {
        self.sections.iter().enumerate().filter(|(_, section)| section.is_loaded).find_map(|(index, section)| {
            let offset = address.checked_sub(section.address).filter(|&offset| offset < section.bytes.len() as u64)?;
            Some((index, offset as usize))
        })
    }

    /// The address of a new entry in the global offset table, which is the last section.
    fn add_table_entry(&mut self, address: u64) -> u64 {
        let table = self.sections.last_mut().expect("the table is added before relocating");
        table.bytes.extend(address.to_le_bytes());
        table.address + table.bytes.len() as u64 - 8
    }

    fn relocate(&mut self, place: u64, symbol: u64, base: u64, relocation: &Relocation) -> Result<(), Fault> {
        let RelocationFlags::Elf { r_type: kind } = relocation.flags() else { return Ok(()) };
        let kind = kind.0;
        let size = if matches!(kind, 3 | 5 | 13) { 8 } else { 4 };
        let found = self.locate(place).filter(|&(index, offset)| offset + size <= self.sections[index].bytes.len());
        let (index, offset) = found.ok_or("a relocation lies outside its section")?;
        let in_place = from_bytes(&self.sections[index].bytes[offset..offset + size]);
        let addend = match relocation.has_implicit_addend() {
            true => ranchero_ir::sign_extend(in_place, 8 * size as u32),
            false => relocation.addend(),
        };
        let absolute = symbol.wrapping_add_signed(addend);
        // The kinds are the `R_AMDGPU_*` numbers.
        let value = match kind {
            0 => return Ok(()),
            1..=3 | 6 => absolute,
            4 | 5 | 10 | 11 => absolute.wrapping_sub(place),
            7..=9 => self.add_table_entry(symbol).wrapping_add_signed(addend).wrapping_sub(place),
            13 => base.wrapping_add_signed(addend),
            _ => return Err(format!("the relocation type {kind} is not supported")),
        };
        let is_upper_half = matches!(kind, 2 | 9 | 11);
        to_bytes(
            if is_upper_half { value >> 32 } else { value },
            &mut self.sections[index].bytes[offset..offset + size],
        );
        Ok(())
    }
}

fn load<Header: FileHeader<Endian = LittleEndian>>(bytes: &[u8]) -> Result<Object, Fault> {
    let malformed = |error: object::Error| format!("it is not a well-formed ELF file: {error}");
    let file = ElfFile::<Header>::parse(bytes).map_err(malformed)?;
    let header = file.elf_header();
    if header.e_machine(LittleEndian) != elf::EM_AMDGPU {
        return Err("it is not an object for an AMD GPU".into());
    }
    let (flags, os_abi) = (header.e_flags(LittleEndian).0, header.e_ident().os_abi.0);
    let mut object = Object { flags, os_abi, sections: Vec::new(), symbols: Vec::new() };
    let base = if object.is_r600() { 0 } else { GCN_BASE };
    let is_linked = header.e_type(LittleEndian) != elf::ET_REL;
    let mut next_address = base;
    // What to add to an offset or a symbol's value, by the index of its section.
    let mut origins = vec![base; file.elf_section_table().len()];
    for section in file.sections() {
        let flags: u64 = section.elf_section_header().sh_flags(LittleEndian).0;
        let [is_writable, is_loaded, is_code] = [0, 1, 2].map(|bit| flags >> bit & 1 != 0);
        if section.size().max(section.align()).max(section.address()) > MAX_SECTION_BYTES {
            return Err("a section is too large".into());
        }
        let address =
            if is_linked { base + section.address() } else { next_address.next_multiple_of(section.align().max(1)) };
        if is_loaded && section.size() > 0 {
            next_address = next_address.max((address + section.size() + 1).next_multiple_of(0x1000));
        }
        origins[section.index().0] = address - section.address();
        let mut bytes = section.data().map_err(malformed)?.to_vec();
        bytes.resize(section.size() as usize, 0);
        let name = section.name().map_err(malformed)?.to_owned();
        object.sections.push(Section { name, address, bytes, is_loaded, is_writable, is_code });
    }
    let name = "the global offset table".into();
    object.sections.push(Section {
        name,
        address: next_address,
        bytes: Vec::new(),
        is_loaded: true,
        is_writable: false,
        is_code: false,
    });

    let address_of = |symbol: &object::read::elf::ElfSymbol<Header>| match symbol.section() {
        SymbolSection::Section(index) => origins.get(index.0).map_or(0, |origin| origin.wrapping_add(symbol.address())),
        SymbolSection::Absolute => symbol.address(),
        _ if symbol.name() == Ok("SCRATCH_RSRC_DWORD0") => SCRATCH_ADDRESS & 0xffff_ffff,
        _ if symbol.name() == Ok("SCRATCH_RSRC_DWORD1") => SCRATCH_ADDRESS >> 32 | u64::from(SCRATCH_SWIZZLE_BIT),
        _ if symbol.is_weak() => 0,
        _ => UNDEFINED_BASE + 0x100 * symbol.index().0 as u64,
    };
    for symbol in file.symbols().chain(file.dynamic_symbols()) {
        let (name, address) = (symbol.name().map_err(malformed)?.to_owned(), address_of(&symbol));
        let kind = symbol.elf_symbol().st_type().0;
        object.symbols.push(Symbol {
            name,
            address,
            size: symbol.size(),
            kind,
            is_defined: symbol.section_index().is_some(),
        });
    }

    let table = if is_linked { file.dynamic_symbol_table() } else { file.symbol_table() };
    let mut relocate = |place: u64, relocation: Relocation| {
        let symbol = match (relocation.target(), &table) {
            (RelocationTarget::Symbol(index), Some(table)) => {
                address_of(&table.symbol_by_index(index).map_err(malformed)?)
            }
            _ => 0,
        };
        object.relocate(place, symbol, base, &relocation)
    };
    if is_linked {
        for (address, relocation) in file.dynamic_relocations().into_iter().flatten() {
            relocate(base.wrapping_add(address), relocation)?;
        }
    } else {
        let is_loaded = |flags: u64| flags & 2 != 0;
        for section in
            file.sections().filter(|section| is_loaded(section.elf_section_header().sh_flags(LittleEndian).0))
        {
            for (offset, relocation) in section.relocations() {
                relocate(origins[section.index().0].wrapping_add(offset), relocation)?;
            }
        }
    }
    Ok(object)
}
