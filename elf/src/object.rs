//! A module as sections of bytes, before it takes the form of a relocatable or a loadable file.

use crate::{Relocation, RelocationKind, Section, SectionKind, Stream, SymbolKind};
use object::elf;
use object::write::elf::{FileHeader, Sym};
use ranchero_ir::{Alias, Linkage, Name, Symbol, Visibility};
use rustc_hash::FxHashMap;

const S_NOP: [u8; 4] = 0xbf80_0000_u32.to_le_bytes();
const STT_AMDGPU_HSA_KERNEL: elf::SymbolType = elf::SymbolType(10);

/// What the ELF header says of the target.
#[derive(Clone, Copy, Debug)]
pub struct Header {
    pub is_64: bool,
    pub os_abi: u8,
    pub abi_version: u8,
    pub flags: u32,
    /// Addends stand in the relocations, not in the bytes that these change.
    pub has_explicit_addends: bool,
    /// Code is padded with GCN's `s_nop`, not with zeros.
    pub pads_with_nops: bool,
}

impl Header {
    pub(crate) fn for_file(self, e_type: elf::FileType) -> FileHeader {
        let (os_abi, e_flags) = (elf::OsAbi(self.os_abi), elf::FileFlags(self.flags));
        FileHeader { os_abi, abi_version: self.abi_version, e_type, e_machine: elf::EM_AMDGPU, e_entry: 0, e_flags }
    }
}

pub(crate) struct Fixup {
    pub offset: u64,
    pub kind: RelocationKind,
    pub symbol: usize,
    pub addend: i64,
}

pub(crate) struct Contents {
    pub section: Section,
    pub align: u64,
    pub size: u64,
    /// Empty in a zeroed section.
    pub bytes: Vec<u8>,
    pub fixups: Vec<Fixup>,
}

pub(crate) struct Entry {
    pub name: Name,
    pub linkage: Linkage,
    pub visibility: Visibility,
    pub kind: Option<SymbolKind>,
    pub section: Option<usize>,
    pub offset: u64,
    pub size: u64,
}

impl Entry {
    pub fn is_local(&self) -> bool {
        self.section.is_some() && matches!(self.linkage, Linkage::Internal | Linkage::Private)
    }

    pub fn to_elf(&self, st_name: u32, section: Option<u32>, st_value: u64, is_local: bool) -> Sym {
        let binding = match self.linkage {
            _ if is_local => elf::STB_LOCAL,
            Linkage::Weak => elf::STB_WEAK,
            _ => elf::STB_GLOBAL,
        };
        let kind = match self.kind {
            None => elf::STT_NOTYPE,
            Some(SymbolKind::Function) => elf::STT_FUNC,
            Some(SymbolKind::Variable) => elf::STT_OBJECT,
            Some(SymbolKind::KernelWithHeader) => STT_AMDGPU_HSA_KERNEL,
        };
        let visibility = match self.visibility {
            Visibility::Default => elf::STV_DEFAULT,
            Visibility::Hidden => elf::STV_HIDDEN,
            Visibility::Protected => elf::STV_PROTECTED,
        };
        let (st_info, st_other) = (elf::SymbolInfo::new(binding, kind), visibility.into());
        Sym { section, st_name, st_info, st_other, st_shndx: elf::SHN_UNDEF, st_value, st_size: self.size }
    }
}

pub struct Object {
    pub(crate) header: Header,
    pub(crate) sections: Vec<Contents>,
    pub(crate) symbols: Vec<Entry>,
    section_indices: FxHashMap<Section, usize>,
    symbol_indices: FxHashMap<Name, usize>,
    pub(crate) current: usize,
}

impl Object {
    pub fn new(header: Header) -> Object {
        let (sections, symbols, section_indices, symbol_indices) = Default::default();
        let mut object = Object { header, sections, symbols, section_indices, symbol_indices, current: 0 };
        object.section(&Section::TEXT);
        object
    }

    /// The index of the symbol with this name, which is undefined until something defines it.
    pub(crate) fn intern(&mut self, name: &str) -> usize {
        if let Some(&index) = self.symbol_indices.get(name) {
            return index;
        }
        let (name, linkage, visibility) = (Name::from(name), Linkage::External, Visibility::Default);
        self.symbol_indices.insert(name.clone(), self.symbols.len());
        self.symbols.push(Entry { name, linkage, visibility, kind: None, section: None, offset: 0, size: 0 });
        self.symbols.len() - 1
    }

    fn bind(&mut self, symbol: &Symbol) -> &mut Entry {
        let index = self.intern(&symbol.name);
        let entry = &mut self.symbols[index];
        (entry.linkage, entry.visibility) = (symbol.linkage, symbol.visibility);
        entry
    }

    fn fix(&mut self, offset: u32, kind: RelocationKind, symbol: &str, addend: i64) {
        let symbol = self.intern(symbol);
        let contents = &mut self.sections[self.current];
        contents.fixups.push(Fixup { offset: contents.size + u64::from(offset), kind, symbol, addend });
    }
}

impl Stream for Object {
    fn section(&mut self, section: &Section) {
        self.current = *self.section_indices.entry(section.clone()).or_insert_with(|| {
            let contents =
                Contents { section: section.clone(), align: 1, size: 0, bytes: Vec::new(), fixups: Vec::new() };
            self.sections.push(contents);
            self.sections.len() - 1
        });
    }

    fn align(&mut self, bytes: u32) {
        let contents = &mut self.sections[self.current];
        contents.align = contents.align.max(bytes.into());
        let padding = contents.size.next_multiple_of(bytes.into()) - contents.size;
        let is_code = contents.section.kind == SectionKind::Code && self.header.pads_with_nops;
        let nops = if is_code { padding / 4 } else { 0 };
        self.zeros(padding - 4 * nops);
        (0..nops).for_each(|_| self.bytes(&S_NOP));
    }

    fn begin(&mut self, symbol: &Symbol, kind: SymbolKind) {
        let (section, offset) = (self.current, self.sections[self.current].size);
        let entry = self.bind(symbol);
        (entry.kind, entry.section, entry.offset) = (Some(kind), Some(section), offset);
    }

    fn end(&mut self, symbol: &Symbol) {
        let end = self.sections[self.current].size;
        let entry = self.bind(symbol);
        entry.size = end - entry.offset;
    }

    fn declare(&mut self, symbol: &Symbol) {
        if self.symbol_indices.contains_key(&symbol.name) {
            self.bind(symbol);
        }
    }

    fn alias(&mut self, alias: &Alias, target: &Symbol) {
        let target = self.intern(&target.name);
        let Entry { kind, section, offset, size, .. } = self.symbols[target];
        let entry = self.bind(&alias.symbol);
        (entry.kind, entry.section, entry.size) = (kind, section, size);
        entry.offset = offset.wrapping_add_signed(alias.offset);
    }

    fn zeros(&mut self, count: u64) {
        let contents = &mut self.sections[self.current];
        contents.size += count;
        if contents.section.kind != SectionKind::Zeroed {
            contents.bytes.resize(contents.size as usize, 0);
        }
    }

    fn bytes(&mut self, bytes: &[u8]) {
        let contents = &mut self.sections[self.current];
        contents.size += bytes.len() as u64;
        contents.bytes.extend_from_slice(bytes);
    }

    fn address(&mut self, bytes: u8, symbol: &Symbol, addend: i64) {
        let kind = if bytes == 8 { RelocationKind::Absolute64 } else { RelocationKind::Absolute32 };
        self.fix(0, kind, &symbol.name, addend);
        self.zeros(bytes.into());
    }

    fn text(&mut self) -> Option<&mut String> {
        None
    }

    fn encoded(&mut self, bytes: &[u8], relocations: &[Relocation]) {
        for relocation in relocations {
            self.fix(relocation.offset, relocation.kind, &relocation.symbol, relocation.addend);
        }
        self.bytes(bytes);
    }
}

impl Contents {
    /// Stores the low bytes of `value` where the fixup points.
    pub fn patch(bytes: &mut [u8], fixup: &Fixup, value: u64) {
        let size = fixup.kind.bytes();
        bytes[fixup.offset as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }
}

pub(crate) fn elf_error(error: object::write::Error) -> ranchero_ir::Error {
    ranchero_ir::Error::new(ranchero_ir::Location::default(), format!("cannot write the object: {error}"))
}

/// ELF's names end at the first zero byte, so a name that holds one cannot be written.
pub(crate) fn check_names(object: &Object) -> ranchero_ir::Result<()> {
    let sections = object.sections.iter().map(|contents| &*contents.section.name);
    match object.symbols.iter().map(|entry| &*entry.name).chain(sections).find(|name| name.contains('\0')) {
        Some(name) => Err(ranchero_ir::Error::new(Default::default(), format!("the name {name:?} holds a zero byte"))),
        None => Ok(()),
    }
}
