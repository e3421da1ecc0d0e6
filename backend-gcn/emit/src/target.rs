//! What the code is for: a processor, and the runtime that loads and starts it.

use ranchero_elf::Header;
use ranchero_gcn_isa::{Features, Processor};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Abi {
    /// `amdgcn-amd-amdhsa`, with the code object's version: 4, 5 or 6.
    Hsa(u8),
    /// `amdgcn-mesa-mesa3d`.
    Mesa,
    /// `amdgcn-amd-amdpal`.
    Pal,
    /// `amdgcn--`.
    Bare,
}

impl Abi {
    pub fn is_hsa(self) -> bool {
        matches!(self, Abi::Hsa(_))
    }

    /// The SGPRs before a shader's own parameters. Mesa puts the way to the scratch buffer there.
    pub fn shader_user_sgprs(self) -> u32 {
        if self == Abi::Mesa { 2 } else { 0 }
    }

    /// Whether a kernel finds the scratch buffer's descriptor in its first SGPRs.
    pub fn passes_scratch_resource(self) -> bool {
        matches!(self, Abi::Hsa(_) | Abi::Mesa)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    pub processor: Processor,
    pub abi: Abi,
}

impl Target {
    /// The triple and the processor, as in `amdgcn-amd-amdhsa--gfx906:xnack-`. Only `amdhsa` names settings.
    pub fn id(&self, triple: &str) -> String {
        let (system, processor) = match self.abi {
            Abi::Hsa(_) => ("amdhsa", self.processor.target_id()),
            Abi::Mesa => ("mesa3d", self.processor.name.to_owned()),
            Abi::Pal => ("amdpal", self.processor.name.to_owned()),
            Abi::Bare => ("unknown", self.processor.name.to_owned()),
        };
        let vendor = triple.split('-').nth(1).filter(|vendor| matches!(*vendor, "amd" | "mesa")).unwrap_or("unknown");
        let environment = triple.split('-').nth(3).filter(|word| word.chars().all(|c| c.is_ascii_alphanumeric()));
        format!("amdgcn-{vendor}-{system}-{}-{processor}", environment.unwrap_or_default())
    }

    pub fn elf_header(&self) -> Header {
        let (os_abi, abi_version) = match self.abi {
            Abi::Hsa(version) => (64, version - 2),
            Abi::Pal => (65, 0),
            Abi::Mesa => (66, 0),
            Abi::Bare => (0, 0),
        };
        let is_hsa = self.abi.is_hsa();
        let flags = self.processor.elf_flags(is_hsa);
        Header { is_64: true, os_abi, abi_version, flags, has_explicit_addends: is_hsa, pads_with_nops: true }
    }

    pub(crate) fn has_flat_scratch(&self) -> bool {
        self.processor.has(Features::FLAT_ADDRESS_SPACE)
    }
}
