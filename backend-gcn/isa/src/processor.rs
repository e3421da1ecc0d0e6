//! The processors: one row of features each, with their register files and occupancy.

use std::fmt::Write;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Generation {
    Gfx6,
    Gfx7,
    Gfx8,
    Gfx9,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
    pub struct Features: u64 {
        /// The instructions that came with that generation, so later ones have them too.
        const GFX7_INSTS = 1;
        const GFX8_INSTS = 1 << 1;
        const GFX9_INSTS = 1 << 2;
        const ADDR64 = 1 << 3;
        const FLAT_ADDRESS_SPACE = 1 << 4;
        const FLAT_GLOBAL_INSTS = 1 << 5;
        const FLAT_INST_OFFSETS = 1 << 6;
        const APERTURE_REGS = 1 << 7;
        const INSTS_16_BIT = 1 << 8;
        const VOP3P = 1 << 9;
        const SDWA = 1 << 10;
        /// The SDWA9 family: scalar sources and results, and `omod`, but no `v_mac`.
        const SDWA_SCALAR = 1 << 11;
        const DPP = 1 << 12;
        const INV_2PI_INLINE_IMM = 1 << 13;
        const INT_CLAMP_INSTS = 1 << 14;
        const ADD_NO_CARRY_INSTS = 1 << 15;
        const MAD_MIX_INSTS = 1 << 16;
        const FMA_MIX_INSTS = 1 << 17;
        const DL_INSTS = 1 << 18;
        const DOT_INSTS = 1 << 19;
        const FAST_FMAF = 1 << 20;
        const HALF_RATE_64_OPS = 1 << 21;
        const MOVREL = 1 << 22;
        const VGPR_INDEX_MODE = 1 << 23;
        const A16 = 1 << 24;
        /// The GFX80 family: each 16-bit channel of a buffer or image access has a register to itself.
        const UNPACKED_D16_VMEM = 1 << 25;
        const LDS_LIMIT_IN_M0 = 1 << 26;
        const LDS_BANK_COUNT_16 = 1 << 27;
        /// A kernel must declare exactly 96 SGPRs.
        const SGPR_INIT_BUG = 1 << 28;
        const IMAGE_GATHER4_D16_BUG = 1 << 29;
        const IMAGE_STORE_D16_BUG = 1 << 30;
        /// `v_min_f32` and its kin flush denormals as the mode says.
        const MIN_MAX_FLUSHES = 1 << 31;
        const XNACK_SUPPORT = 1 << 32;
        const SRAMECC_SUPPORT = 1 << 33;
        /// Code must be safe to replay: XNACK is on, or may be.
        const XNACK = 1 << 34;
        /// SRAM ECC is on, or may be, so 16-bit loads may clear the other half of their register.
        const SRAMECC = 1 << 35;
        const FLAT_FOR_GLOBAL = 1 << 36;
        const UNALIGNED_ACCESS_MODE = 1 << 37;
        const PROMOTE_ALLOCA = 1 << 38;
        const ENABLE_DS128 = 1 << 39;
    }
}

impl Features {
    /// The feature with this name in lower case, with `-` or `_` between the words.
    pub fn named(name: &str) -> Option<Features> {
        match name {
            "16-bit-insts" | "16_bit_insts" => Some(Features::INSTS_16_BIT),
            _ => Features::from_name(&name.to_ascii_uppercase().replace('-', "_")),
        }
    }

    const fn all_of(parts: &[Features]) -> Features {
        match parts {
            [] => Features::empty(),
            [first, rest @ ..] => first.union(Features::all_of(rest)),
        }
    }
}

/// How a target ID sets XNACK or SRAM ECC, numbered as in `e_flags`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Setting {
    Unsupported,
    Any,
    Off,
    On,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Processor {
    /// The `gfx` name.
    pub name: &'static str,
    pub generation: Generation,
    /// Major, minor and stepping.
    pub version: [u8; 3],
    /// `EF_AMDGPU_MACH`.
    pub machine: u8,
    pub features: Features,
    pub xnack: Setting,
    pub sramecc: Setting,
}

use Features as F;

const GFX6: F = F::all_of(&[F::ADDR64, F::MOVREL, F::LDS_LIMIT_IN_M0, F::PROMOTE_ALLOCA]);
const GFX7: F = F::all_of(&[GFX6, F::GFX7_INSTS, F::FLAT_ADDRESS_SPACE]);
const GFX8: F = F::all_of(&[
    GFX7.difference(F::ADDR64),
    F::GFX8_INSTS,
    F::INSTS_16_BIT,
    F::SDWA,
    F::DPP,
    F::INV_2PI_INLINE_IMM,
    F::INT_CLAMP_INSTS,
    F::VGPR_INDEX_MODE,
    F::FLAT_FOR_GLOBAL,
]);
const GFX80: F = GFX8.union(F::UNPACKED_D16_VMEM);
const GFX9: F = F::all_of(&[
    GFX8.difference(F::MOVREL).difference(F::LDS_LIMIT_IN_M0),
    F::GFX9_INSTS,
    F::FLAT_GLOBAL_INSTS,
    F::FLAT_INST_OFFSETS,
    F::APERTURE_REGS,
    F::VOP3P,
    F::SDWA_SCALAR,
    F::ADD_NO_CARRY_INSTS,
    F::FAST_FMAF,
    F::A16,
    F::IMAGE_GATHER4_D16_BUG,
    F::MIN_MAX_FLUSHES,
    F::XNACK_SUPPORT,
]);
const FAST_FLOATS: F = F::FAST_FMAF.union(F::HALF_RATE_64_OPS);
const D16_BUGS: F = F::IMAGE_GATHER4_D16_BUG.union(F::IMAGE_STORE_D16_BUG);
const VEGA20: F = F::all_of(&[F::FMA_MIX_INSTS, F::DL_INSTS, F::DOT_INSTS, F::HALF_RATE_64_OPS, F::SRAMECC_SUPPORT]);

/// The names, with the `gfx` one first; the version; the ELF machine; the features.
const ROWS: &[(&str, [u8; 3], u8, Features)] = &[
    ("gfx600 tahiti", [6, 0, 0], 0x20, GFX6.union(FAST_FLOATS)),
    ("gfx601 pitcairn verde", [6, 0, 1], 0x21, GFX6),
    ("gfx602 hainan oland", [6, 0, 2], 0x3a, GFX6),
    ("gfx700 kaveri", [7, 0, 0], 0x22, GFX7),
    ("gfx701 hawaii", [7, 0, 1], 0x23, GFX7.union(FAST_FLOATS)),
    ("gfx702", [7, 0, 2], 0x24, F::all_of(&[GFX7, F::FAST_FMAF, F::LDS_BANK_COUNT_16])),
    ("gfx703 kabini mullins", [7, 0, 3], 0x25, GFX7.union(F::LDS_BANK_COUNT_16)),
    ("gfx704 bonaire", [7, 0, 4], 0x26, GFX7),
    ("gfx705", [7, 0, 5], 0x3b, GFX7.union(F::LDS_BANK_COUNT_16)),
    ("gfx801 carrizo", [8, 0, 1], 0x28, F::all_of(&[GFX80, FAST_FLOATS, F::XNACK_SUPPORT])),
    ("gfx802 iceland tonga", [8, 0, 2], 0x29, GFX80.union(F::SGPR_INIT_BUG)),
    ("gfx803 fiji polaris10 polaris11", [8, 0, 3], 0x2a, GFX80),
    ("gfx805 tongapro", [8, 0, 5], 0x3c, GFX80.union(F::SGPR_INIT_BUG)),
    ("gfx810 stoney", [8, 1, 0], 0x2b, F::all_of(&[GFX8, F::LDS_BANK_COUNT_16, D16_BUGS, F::XNACK_SUPPORT])),
    ("gfx900", [9, 0, 0], 0x2c, GFX9.union(F::MAD_MIX_INSTS)),
    ("gfx902", [9, 0, 2], 0x2d, GFX9.union(F::MAD_MIX_INSTS)),
    ("gfx904", [9, 0, 4], 0x2e, GFX9.union(F::FMA_MIX_INSTS)),
    ("gfx906", [9, 0, 6], 0x2f, GFX9.union(VEGA20)),
    ("gfx909", [9, 0, 9], 0x31, GFX9.union(F::MAD_MIX_INSTS)),
    ("gfx90c", [9, 0, 12], 0x32, GFX9.union(F::MAD_MIX_INSTS)),
    ("gfx9-generic", [9, 0, 0], GENERIC_MACHINE, GFX9),
];

const GENERIC_MACHINE: u8 = 0x51;
const OPTIONS: F = F::all_of(&[F::FLAT_FOR_GLOBAL, F::UNALIGNED_ACCESS_MODE, F::PROMOTE_ALLOCA, F::ENABLE_DS128]);

impl Processor {
    pub const MAX_WAVES: u32 = 10;
    pub const VGPR_COUNT: u32 = 256;

    pub fn all() -> impl Iterator<Item = Processor> {
        ROWS.iter().map(Processor::from_row)
    }

    /// Every name and alias.
    pub fn names() -> impl Iterator<Item = &'static str> {
        ROWS.iter().flat_map(|row| row.0.split(' '))
    }

    fn from_row(&(names, version, machine, features): &(&'static str, [u8; 3], u8, Features)) -> Processor {
        use Generation::*;
        let setting = |support| if features.contains(support) { Setting::Any } else { Setting::Unsupported };
        let mut processor = Processor {
            name: names.split_once(' ').map_or(names, |(first, _)| first),
            generation: [Gfx6, Gfx7, Gfx8, Gfx9][usize::from(version[0] - 6)],
            version,
            machine,
            features,
            xnack: setting(F::XNACK_SUPPORT),
            sramecc: setting(F::SRAMECC_SUPPORT),
        };
        processor.derive_from_settings();
        processor
    }

    fn derive_from_settings(&mut self) {
        self.features.set(F::XNACK, matches!(self.xnack, Setting::Any | Setting::On));
        self.features.set(F::SRAMECC, matches!(self.sramecc, Setting::Any | Setting::On));
    }

    /// Reads a name, an alias, or a target ID such as `gfx906:sramecc+:xnack-`.
    pub fn from_name(target_id: &str) -> Result<Processor, String> {
        let mut parts = target_id.split(':');
        let name = parts.next().unwrap_or_default();
        let Some(row) = ROWS.iter().find(|row| row.0.split(' ').any(|alias| alias == name)) else {
            let is_later = ["gfx908", "gfx90a", "gfx94", "gfx95", "gfx9-4", "gfx1"].iter().any(|p| name.starts_with(p));
            return Err(match is_later {
                true => format!("`{name}` is a CDNA or RDNA processor, which is not supported"),
                false => format!("`{name}` is not a GCN processor"),
            });
        };
        let mut processor = Processor::from_row(row);
        for part in parts {
            match part.split_at_checked(part.len().saturating_sub(1)) {
                Some((feature @ "xnack", sign @ ("+" | "-"))) if processor.has(F::XNACK_SUPPORT) => {
                    processor.set_feature(feature, sign == "+")
                }
                Some((feature @ "sramecc", sign @ ("+" | "-"))) if processor.has(F::SRAMECC_SUPPORT) => {
                    processor.set_feature(feature, sign == "+")
                }
                _ => return Err(format!("`{part}` is not a setting of {name}")),
            };
        }
        Ok(processor)
    }

    /// What llc assumes when no processor is named. Its objects name no machine.
    pub fn generic(is_amdhsa: bool) -> Processor {
        let (version, features) = if is_amdhsa { ([7, 0, 0], GFX7) } else { ([6, 0, 0], GFX6) };
        Processor::from_row(&(if is_amdhsa { "gfx700" } else { "gfx600" }, version, 0, features))
    }

    /// Applies one `-mattr` feature. False if it is not one that can be chosen.
    pub fn set_feature(&mut self, name: &str, is_on: bool) -> bool {
        let setting = if is_on { Setting::On } else { Setting::Off };
        match Features::named(name) {
            Some(F::XNACK) if self.has(F::XNACK_SUPPORT) => self.xnack = setting,
            Some(F::SRAMECC) if self.has(F::SRAMECC_SUPPORT) => self.sramecc = setting,
            Some(F::XNACK | F::SRAMECC) => {}
            // A processor with only one way to reach global memory keeps it.
            Some(F::FLAT_FOR_GLOBAL) if !self.has(F::ADDR64 | F::FLAT_ADDRESS_SPACE) => {}
            Some(option) if OPTIONS.contains(option) => self.features.set(option, is_on),
            _ => return false,
        }
        self.derive_from_settings();
        true
    }

    /// Whether it has all of these.
    #[inline]
    pub fn has(&self, features: Features) -> bool {
        self.features.contains(features)
    }

    /// The name with the settings that are not "any", as in `gfx906:sramecc+:xnack-`.
    pub fn target_id(&self) -> String {
        let mut text = self.name.to_owned();
        for (name, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if matches!(setting, Setting::On | Setting::Off) {
                let _ = write!(text, ":{name}{}", if setting == Setting::On { '+' } else { '-' });
            }
        }
        text
    }

    /// The ELF `e_flags`. Only `amdhsa` tells "any" from "on".
    pub fn elf_flags(&self, is_amdhsa: bool) -> u32 {
        let settings = match is_amdhsa {
            true => (self.xnack as u32) << 8 | (self.sramecc as u32) << 10,
            false => u32::from(self.has(F::XNACK)) << 8 | u32::from(self.has(F::SRAMECC)) << 9,
        };
        u32::from(self.machine) | settings | u32::from(is_amdhsa && self.machine == GENERIC_MACHINE) << 24
    }

    pub fn from_elf_flags(flags: u32, is_amdhsa: bool) -> Option<Processor> {
        let mut processor = match flags as u8 {
            0 => Processor::generic(is_amdhsa),
            machine => Processor::all().find(|processor| processor.machine == machine)?,
        };
        for (index, name) in ["xnack", "sramecc"].into_iter().enumerate() {
            match if is_amdhsa { flags >> (8 + 2 * index) & 3 } else { 2 - (flags >> (8 + index) & 1) } {
                2 => processor.set_feature(name, false),
                3 => processor.set_feature(name, true),
                _ => true,
            };
        }
        Some(processor)
    }

    /// The SGPRs after the numbered ones that a kernel must declare, for VCC, the XNACK mask and flat scratch.
    pub fn extra_sgprs(&self, uses_vcc: bool, uses_flat_scratch: bool) -> u32 {
        match (self.generation >= Generation::Gfx8, uses_flat_scratch) {
            (true, true) => 6,
            (false, true) => 4,
            _ if self.has(F::XNACK) => 4,
            _ => 2 * u32::from(uses_vcc),
        }
    }

    /// How many SGPRs have numbers. With [`Features::SGPR_INIT_BUG`], the extra ones must fit below this too.
    pub fn addressable_sgprs(&self) -> u32 {
        match self.generation {
            _ if self.has(F::SGPR_INIT_BUG) => 96,
            Generation::Gfx6 | Generation::Gfx7 => 104,
            _ => 102,
        }
    }

    /// The most VGPRs with which that many waves share a SIMD.
    pub fn max_vgprs(&self, waves: u32) -> u32 {
        Processor::VGPR_COUNT / waves.clamp(1, Processor::MAX_WAVES) / 4 * 4
    }

    /// The most SGPRs, the extra ones included, with which that many waves share a SIMD.
    pub fn max_sgprs(&self, waves: u32) -> u32 {
        match (self.generation >= Generation::Gfx8, waves) {
            _ if self.has(F::SGPR_INIT_BUG) => 96,
            (true, 10..) => 80,
            (true, 9) => 88,
            (true, 8) => 100,
            (true, _) => 108,
            (false, 6..) => 48 + 8 * Processor::MAX_WAVES.saturating_sub(waves),
            (false, _) => 104,
        }
    }

    /// Waves on a SIMD, as the registers limit them. `sgprs` includes the extra ones.
    pub fn occupancy(&self, vgprs: u32, sgprs: u32) -> u32 {
        let sgprs = if self.has(F::SGPR_INIT_BUG) { 96 } else { sgprs };
        let sgpr_waves = |waves| if self.has(F::SGPR_INIT_BUG) { waves <= 8 } else { sgprs <= self.max_sgprs(waves) };
        (1..=Processor::MAX_WAVES).rev().find(|&waves| vgprs <= self.max_vgprs(waves) && sgpr_waves(waves)).unwrap_or(1)
    }

    /// Waves on a SIMD, as the LDS of work-groups of that size limits them.
    pub fn lds_occupancy(&self, lds_bytes: u32, group_size: u32) -> u32 {
        let group_waves = group_size.div_ceil(64).max(1);
        let most_groups = if group_waves == 1 { 40 } else { (40 / group_waves).min(16) };
        let groups = (self.lds_bytes() / lds_bytes.max(1)).min(most_groups);
        (groups * group_waves).div_ceil(4).clamp(1, Processor::MAX_WAVES)
    }

    /// The most LDS that a work-group may have.
    pub fn lds_bytes(&self) -> u32 {
        if self.generation == Generation::Gfx6 { 32768 } else { 65536 }
    }
}
