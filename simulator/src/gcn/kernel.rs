//! What an object declares about a kernel, under each ABI.

use super::metadata::{self, Parameter};
use crate::Fault;
use crate::elf::Object;
use crate::memory::from_bytes;
use ranchero_gcn_isa::Processor;

const OS_AMDHSA: u8 = 64;
const OS_MESA: u8 = 66;
const HSA_KERNEL_SYMBOL: u8 = 10;
const FUNCTION_SYMBOL: u8 = 2;
/// Where a function that is launched by itself returns to.
const RETURN_ADDRESS: u64 = 0x7777_0000_0000;

/// The registers of `.AMDGPU.config`.
const COMPUTE_RSRC1: u32 = 0xb848;
const COMPUTE_RSRC2: u32 = 0xb84c;
const COMPUTE_SCRATCH: u32 = 0xb860;
const SHADER_SCRATCH: u32 = 0x286e8;
const PIXEL_INPUT_ADDRESSES: u32 = 0x286d0;
/// The last pair of every function's list.
const SPILLED_VGPRS: u32 = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Abi {
    Hsa,
    Mesa,
    /// The bare triple: the arguments follow nine dwords of sizes.
    Bare,
}

/// What `mesa3d` gives a shader in its first two SGPRs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ScratchInput {
    /// The first half of the scratch descriptor.
    Descriptor,
    /// The address of that.
    Pointer,
}

pub struct Kernel {
    pub scratch_input: Option<ScratchInput>,
    pub processor: Processor,
    pub abi: Abi,
    pub entry: u64,
    /// Where a shader's code ends.
    pub end: u64,
    /// One bit for each input that a pixel shader has registers for.
    pub pixel_inputs: Option<u32>,
    pub resources: [u32; 2],
    /// Bits for the user SGPRs, from the private segment buffer to the private segment size.
    pub user_sgprs: u32,
    pub lds_bytes: u32,
    pub private_bytes: u32,
    pub has_dynamic_stack: bool,
    pub kernarg_bytes: u32,
    pub allows_unaligned: bool,
    /// The explicit and hidden arguments, where the object lists them.
    pub parameters: Option<Vec<Parameter>>,
}

fn processor_of(object: &Object) -> Result<Processor, Fault> {
    Processor::from_elf_flags(object.flags, object.os_abi == OS_AMDHSA)
        .ok_or("the object's processor is not supported".into())
}

impl Kernel {
    /// A function declares nothing, so it gets every register, a dynamic stack, and the default mode.
    pub fn callable(object: &Object, name: &str) -> Result<Kernel, Fault> {
        const ALL_REGISTERS_AND_DEFAULT_MODE: u32 = 63 | 15 << 6 | 0xf0 << 12 | 1 << 21 | 1 << 23;
        let symbol = object.symbol(name).ok_or_else(|| format!("the object has no function `{name}`"))?;
        Ok(Kernel {
            processor: processor_of(object)?,
            abi: Abi::Bare,
            entry: symbol.address,
            end: RETURN_ADDRESS,
            pixel_inputs: None,
            scratch_input: None,
            resources: [ALL_REGISTERS_AND_DEFAULT_MODE, 0],
            user_sgprs: 0,
            lds_bytes: 0,
            private_bytes: 0,
            has_dynamic_stack: true,
            kernarg_bytes: 0,
            allows_unaligned: object.os_abi == OS_AMDHSA,
            parameters: None,
        })
    }

    pub fn find(object: &Object, name: &str) -> Result<Kernel, Fault> {
        let is_hsa = object.os_abi == OS_AMDHSA;
        let processor = processor_of(object)?;
        let symbol = object.symbol(&if is_hsa { format!("{name}.kd") } else { name.to_owned() });
        let symbol = symbol.ok_or_else(|| format!("the object has no kernel `{name}`"))?;
        let abi = if is_hsa {
            Abi::Hsa
        } else if symbol.kind == HSA_KERNEL_SYMBOL {
            Abi::Mesa
        } else {
            Abi::Bare
        };
        let size = [64, 256, 0][abi as usize];
        let header = object.bytes_at(symbol.address).and_then(|bytes| bytes.get(..size));
        let header = header.ok_or_else(|| format!("the descriptor of `{name}` is cut short"))?;
        let word = |offset: usize| header.get(offset..offset + 4).map_or(0, |bytes| from_bytes(bytes) as u32);
        let mut kernel = Kernel {
            processor,
            abi,
            entry: symbol.address.wrapping_add(u64::from(word(16)) | u64::from(word(20)) << 32),
            end: symbol.address.wrapping_add(symbol.size),
            pixel_inputs: None,
            scratch_input: None,
            resources: [word(48), word(52)],
            user_sgprs: word(56) & 0x7f,
            lds_bytes: word(if is_hsa { 0 } else { 64 }),
            private_bytes: word(if is_hsa { 4 } else { 60 }),
            has_dynamic_stack: word(56) >> if is_hsa { 11 } else { 20 } & 1 != 0,
            kernarg_bytes: word(if is_hsa { 8 } else { 72 }),
            allows_unaligned: is_hsa,
            parameters: metadata::parameters(object, name)?,
        };
        if abi == Abi::Bare {
            kernel.read_configuration(object)?;
        }
        if kernel.entry.is_multiple_of(256) || abi == Abi::Bare {
            Ok(kernel)
        } else {
            Err(format!("the code of `{name}` is not aligned to 256 bytes"))
        }
    }

    /// `.AMDGPU.config` has a list of registers and values for each function, in the order of the code.
    fn read_configuration(&mut self, object: &Object) -> Result<(), Fault> {
        let section = object.section(".AMDGPU.config").ok_or("the object has no `.AMDGPU.config`")?;
        let pairs: Vec<_> =
            section.bytes.chunks_exact(8).map(from_bytes).map(|pair| (pair as u32, (pair >> 32) as u32)).collect();
        let is_earlier = |symbol: &&crate::elf::Symbol| {
            symbol.kind == FUNCTION_SYMBOL && symbol.is_defined && symbol.address < self.entry
        };
        let list =
            pairs.split_inclusive(|pair| pair.0 == SPILLED_VGPRS).nth(object.symbols.iter().filter(is_earlier).count());
        let list = list.ok_or("`.AMDGPU.config` has no entry for the kernel")?;
        let value = |register: u32| list.iter().find(|pair| pair.0 == register).map(|pair| pair.1);
        self.resources = [value(COMPUTE_RSRC1).unwrap_or(list[0].1), value(COMPUTE_RSRC2).unwrap_or(0)];
        self.private_bytes = (value(COMPUTE_SCRATCH).or(value(SHADER_SCRATCH)).unwrap_or(0) >> 12 & 0x1fff) * 16;
        self.lds_bytes = (self.resources[1] >> 15 & 0x1ff) * (self.processor.lds_bytes() / 128);
        let input = if value(COMPUTE_RSRC1).is_some() { ScratchInput::Descriptor } else { ScratchInput::Pointer };
        self.scratch_input = (object.os_abi == OS_MESA).then_some(input);
        self.pixel_inputs = value(PIXEL_INPUT_ADDRESSES);
        // The object only counts its user SGPRs. Code needs the arguments first, then the packet, its ID and the queue.
        self.user_sgprs =
            [0, 0b0_1000, 0b0_1010, 0b1_1010, 0b1_1110, 0b11_1110][self.user_sgpr_count().min(10) as usize / 2];
        Ok(())
    }

    pub fn vgpr_count(&self) -> u32 {
        4 * ((self.resources[0] & 63) + 1)
    }

    pub fn sgpr_count(&self) -> u32 {
        8 * ((self.resources[0] >> 6 & 15) + 1)
    }

    /// The MODE register at the start: rounding, denormals, DX10 clamp and IEEE mode.
    pub fn mode(&self) -> u32 {
        let bits = self.resources[0];
        bits >> 12 & 255 | (bits >> 21 & 1) << 8 | (bits >> 23 & 1) << 9
    }

    pub fn user_sgpr_count(&self) -> u32 {
        self.resources[1] >> 1 & 31
    }
}
