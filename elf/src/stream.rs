//! The steps in which a module is written, which are those of an assembler's directives.

use crate::Relocation;
use object::elf;
use ranchero_ir::{Alias, Name, Symbol};
use std::borrow::Cow;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum SectionKind {
    Code,
    ReadOnly,
    Writable,
    Zeroed,
    Constructors,
    Destructors,
    /// A note that is loaded with the code.
    LoadedNote,
    Note,
    /// Read from the file by a driver, and never loaded.
    Information,
}

impl SectionKind {
    pub(crate) fn elf_type(self) -> elf::SectionType {
        match self {
            Self::Zeroed => elf::SHT_NOBITS,
            Self::Constructors => elf::SHT_INIT_ARRAY,
            Self::Destructors => elf::SHT_FINI_ARRAY,
            Self::LoadedNote | Self::Note => elf::SHT_NOTE,
            Self::Code | Self::ReadOnly | Self::Writable | Self::Information => elf::SHT_PROGBITS,
        }
    }

    pub(crate) fn elf_flags(self) -> elf::SectionFlags {
        match self {
            Self::Code => elf::SHF_ALLOC | elf::SHF_EXECINSTR,
            Self::ReadOnly | Self::LoadedNote => elf::SHF_ALLOC,
            Self::Writable | Self::Zeroed | Self::Constructors | Self::Destructors => elf::SHF_ALLOC | elf::SHF_WRITE,
            Self::Note | Self::Information => elf::SectionFlags(0),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Section {
    pub name: Cow<'static, str>,
    pub kind: SectionKind,
    pub comdat: Option<Name>,
}

impl Section {
    pub const TEXT: Section = Section::new(".text", SectionKind::Code);
    pub const RODATA: Section = Section::new(".rodata", SectionKind::ReadOnly);
    pub const CONFIG: Section = Section::new(".AMDGPU.config", SectionKind::Information);

    pub const fn new(name: &'static str, kind: SectionKind) -> Section {
        Section { name: Cow::Borrowed(name), kind, comdat: None }
    }

    /// A member of a COMDAT has a section to itself, which the linker may discard.
    pub fn of_member(self, symbol: &Symbol, comdat: Option<&Name>) -> Section {
        match comdat {
            Some(_) => {
                Section { name: format!("{}.{}", self.name, symbol.name).into(), comdat: comdat.cloned(), ..self }
            }
            None => self,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Function,
    Variable,
    /// A kernel that begins with an `amd_kernel_code_t`.
    KernelWithHeader,
}

pub trait Stream {
    fn section(&mut self, section: &Section);

    /// Pads code with `s_nop` and data with zeros.
    fn align(&mut self, bytes: u32);

    /// Defines the symbol here. What follows belongs to it until [`Stream::end`].
    fn begin(&mut self, symbol: &Symbol, kind: SymbolKind);

    fn end(&mut self, symbol: &Symbol);

    /// Gives the binding and visibility of a symbol that is not defined.
    fn declare(&mut self, symbol: &Symbol);

    /// Comes after the definition of its target.
    fn alias(&mut self, alias: &Alias, target: &Symbol);

    fn zeros(&mut self, count: u64);

    fn bytes(&mut self, bytes: &[u8]);

    /// An address of 4 or 8 bytes.
    fn address(&mut self, bytes: u8, symbol: &Symbol, addend: i64);

    /// The text so far, if this is assembly: for what has a directive of its own.
    fn text(&mut self) -> Option<&mut String>;

    /// What an object holds in place of such text. Assembly ignores it.
    fn encoded(&mut self, bytes: &[u8], relocations: &[Relocation]);

    fn words(&mut self, words: &[u32]) {
        self.bytes(&words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>());
    }
}
