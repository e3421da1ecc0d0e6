//! What a function finds in registers when it starts. Each input is copied to a virtual register at the
//! entry, so an input that nothing reads is neither enabled nor kept.

use super::Lowering;
use crate::machine::convention::{self, Arguments, PACKED_WORKITEM_IDS, Place, WORKGROUP_IDS, WORKITEM_IDS};
use crate::machine::mir::{File, Inst, Kind, Operand, Regs, Traits};
use ranchero_gcn_emit::{Abi, Inputs};
use ranchero_gcn_isa::{Features, Field, Generation, Modifiers, Opcode, Register};
use ranchero_ir::{AddressSpace, CallingConvention, Error, Function, Op, ParamFlags, Result, Value};
use ranchero_passes::kernarg_layout::{KernargAbi, KernargLayout};
use rustc_hash::FxHashMap;

/// A pixel shader's first VGPR parameters are these many hardware inputs, each enabled by itself.
const PIXEL_INPUTS: u32 = 16;

pub struct EntryState {
    kernarg_abi: KernargAbi,
    /// The virtual register of each input that has been asked for.
    inputs: Vec<(Inputs, Regs)>,
    /// Copies from the registers of the parameters, as the virtual and the physical register.
    copies: Vec<(Regs, Regs)>,
    /// The code before the copies of VGPRs, which sets exec, and the code after them.
    pub early_code: Vec<Inst>,
    pub code: Vec<Inst>,
    /// Each work-item id that was packed for callees, those below it, and the result.
    pub packed_ids: Vec<(Inputs, Option<Regs>, Regs)>,
    pub arguments: Arguments,
    /// Where the results go, if that is memory.
    pub result_address: Option<Regs>,
    /// Where the function's own variables are in its frame.
    pub variables_offset: u32,
    pub needs_flat_scratch: bool,
    /// The results of calls and of inline assembly.
    pub tuples: FxHashMap<Value, Vec<Regs>>,
}

impl EntryState {
    pub fn new(func: &Function, kernarg_abi: KernargAbi) -> Self {
        let is_entry = func.signature.convention.is_entry();
        EntryState {
            kernarg_abi,
            inputs: Vec::new(),
            copies: Vec::new(),
            early_code: Vec::new(),
            code: Vec::new(),
            packed_ids: Vec::new(),
            arguments: if is_entry { Arguments::default() } else { Arguments::new(&func.signature) },
            result_address: None,
            variables_offset: 0,
            needs_flat_scratch: false,
            tuples: FxHashMap::default(),
        }
    }
}

impl Lowering<'_> {
    pub(super) fn is_kernel(&self) -> bool {
        self.func.signature.convention == CallingConvention::Kernel
    }

    pub(super) fn lower_input(&mut self, value: Value) -> Result<()> {
        let inst = &self.func[value];
        let constant = inst.args.first().map_or(0, |&arg| self.func[arg].imm as usize);
        let has_inputs =
            matches!(self.func.signature.convention, CallingConvention::Kernel | CallingConvention::Function);
        let location = match inst.op {
            Op::PARAM => self.parameter(inst.imm as usize),
            Op::SCRATCH_RESOURCE => {
                self.program.frame.uses_scratch = true;
                convention::SCRATCH_RESOURCE.into()
            }
            Op::APERTURE => self.aperture(constant == usize::from(AddressSpace::PRIVATE.0)).into(),
            Op::RETURN_ADDRESS => self.receive(convention::RETURN_ADDRESS).into(),
            Op::GROUP_STATIC_SIZE => Operand::bits(self.plan.local_bytes.into()),
            Op::KERNARG_POINTER if !self.is_kernel() => Operand::int(0),
            Op::WORKITEM_ID => self.workitem_id(constant).into(),
            Op::WORKGROUP_ID => self.input(WORKGROUP_IDS[constant]).into(),
            Op::KERNARG_POINTER => self.input(Inputs::KERNARG_POINTER).into(),
            Op::IMPLICIT_ARG_POINTER => self.input(Inputs::IMPLICIT_ARG_POINTER).into(),
            Op::DISPATCH_POINTER => self.input(Inputs::DISPATCH_POINTER).into(),
            Op::QUEUE_POINTER => self.input(Inputs::QUEUE_POINTER).into(),
            Op::DISPATCH_ID => self.input(Inputs::DISPATCH_ID).into(),
            op => return Err(Error::internal(inst.location, format!("`{}` was not selected", op.name()))),
        };
        if !has_inputs && !self.entry.inputs.is_empty() {
            return Err(Error::new(inst.location, format!("a shader is not given `{}`", inst.op.name())));
        }
        self.place(value, location);
        Ok(())
    }

    /// In a callable function, `WORKITEM_ID_X` is all three ids, packed.
    pub(super) fn input(&mut self, input: Inputs) -> Regs {
        if let Some(&(_, regs)) = self.entry.inputs.iter().find(|(other, _)| *other == input) {
            return regs;
        }
        if input == Inputs::IMPLICIT_ARG_POINTER && self.is_kernel() {
            let (kernarg, offset) = self.implicit_arguments();
            let pointer = self.program.new_register(File::Scalar, 2);
            self.emit(
                Opcode::S_ADD_U32,
                &[pointer.part(0, 1)],
                &[kernarg.part(0, 1).into(), Operand::bits(offset.into())],
            );
            self.emit(Opcode::S_ADDC_U32, &[pointer.part(1, 1)], &[kernarg.part(1, 1).into(), Operand::int(0)]);
            return pointer;
        }
        let regs = match input {
            _ if WORKITEM_IDS.contains(&input) => self.program.new_register(File::Vector, 1),
            _ => self.program.new_register(File::Scalar, if WORKGROUP_IDS.contains(&input) { 1 } else { 2 }),
        };
        self.entry.inputs.push((input, regs));
        regs
    }

    /// A pointer, and the offset of the implicit arguments from it.
    fn implicit_arguments(&mut self) -> (Regs, u32) {
        self.resources.reads_implicit_arguments = true;
        if !self.is_kernel() {
            return (self.input(Inputs::IMPLICIT_ARG_POINTER), 0);
        }
        let layout = KernargLayout::new(&self.func.signature.params, self.entry.kernarg_abi);
        (self.input(Inputs::KERNARG_POINTER), layout.implicit_offset)
    }

    fn workitem_id(&mut self, dimension: usize) -> Regs {
        if self.is_kernel() {
            return self.input(WORKITEM_IDS[dimension]);
        }
        let packed = self.input(Inputs::WORKITEM_ID_X).into();
        match dimension {
            0 => self.compute(Opcode::V_AND_B32, &[Operand::int(0x3ff), packed]),
            _ => self.compute(Opcode::V_BFE_U32, &[packed, Operand::int(10 * dimension as i32), Operand::int(10)]),
        }
    }

    fn aperture(&mut self, is_private: bool) -> Regs {
        self.entry.needs_flat_scratch |= is_private;
        if self.processor.has(Features::APERTURE_REGS) {
            let base = Regs::of(if is_private { Register::PRIVATE_BASE } else { Register::SHARED_BASE });
            return self.compute(Opcode::S_MOV_B64, &[base.into()]).part(1, 1);
        }
        let (pointer, offset) = match self.target.abi {
            Abi::Hsa(4) => (self.input(Inputs::QUEUE_POINTER), if is_private { 0x44 } else { 0x40 }),
            _ => {
                let (pointer, offset) = self.implicit_arguments();
                (pointer, offset + if is_private { 192 } else { 196 })
            }
        };
        let result = self.program.new_register(File::Scalar, 1);
        let load = Inst::new(Opcode::S_LOAD_DWORD, &[result], &[pointer.into()]);
        self.push(load.with_modifiers(Modifiers::NONE.with(Field::SCALAR_OFFSET, offset).0));
        result
    }

    pub(super) fn parameter(&mut self, part: usize) -> Operand {
        match self.entry.arguments.places[part] {
            Place::Register(physical) => self.receive(physical).into(),
            Place::Stack(offset) => self.load_from_frame(offset).into(),
            Place::Copied { offset, .. } => self.frame_address(offset),
        }
    }

    pub(super) fn receive(&mut self, physical: Regs) -> Regs {
        let regs = self.program.new_register(self.program.file(physical.first), physical.len());
        self.entry.copies.push((regs, physical));
        regs
    }

    /// A shader's parameters fill each file from its start, but for the pixel inputs that it does not read.
    pub(super) fn place_shader_parameters(&mut self) -> Result<()> {
        let (func, signature) = (self.func, &self.func.signature);
        let mut is_read = vec![false; signature.parts().count()];
        let parameters = func[func.entry()].insts.iter().filter(|&&value| func[value].op == Op::PARAM);
        parameters.for_each(|&value| is_read[func[value].imm as usize] = true);
        let is_pixel = signature.convention == CallingConvention::Pixel;
        let requested = func.attributes.get("InitialPSInputAddr").and_then(|text| text.parse().ok()).unwrap_or(0u32);
        let (mut part, mut input, mut enabled) = (0, 0, 0u32);
        for param in &signature.params {
            if is_pixel && !param.flags.contains(ParamFlags::INREG) && input < PIXEL_INPUTS {
                enabled |= u32::from(is_read[part..part + param.parts.len()].contains(&true)) << input;
                input += 1;
            }
            part += param.parts.len();
        }
        let mut allocated = enabled | requested;
        // The hardware hangs unless a pair of barycentric weights is enabled, and `POS_W` needs a perspective one.
        let lacks_weights = |inputs: u32| inputs & 0x7f == 0 || (inputs & 0xf == 0 && inputs & 1 << 11 != 0);
        let is_first_forced = is_pixel && lacks_weights(allocated);
        let mut next = [self.target.abi.shader_user_sgprs(), if is_first_forced { 2 } else { 0 }];
        input = 0;
        for param in &signature.params {
            let file = if param.flags.contains(ParamFlags::INREG) { File::Scalar } else { File::Vector };
            let is_input = is_pixel && file == File::Vector && input < PIXEL_INPUTS;
            for _ in &param.parts {
                self.entry.arguments.places.push(Place::Register(file.physical(next[file as usize].min(255), 1)));
                next[file as usize] += u32::from(!is_input || allocated >> input & 1 != 0);
            }
            input += u32::from(is_input);
        }
        if next[0] >= self.processor.addressable_sgprs() || next[1] > 256 {
            return Err(Error::new(Default::default(), "the shader has more parameters than there are registers"));
        }
        allocated |= u32::from(is_first_forced);
        if is_pixel && lacks_weights(enabled) {
            enabled |= 1 << allocated.trailing_zeros();
        }
        (self.resources.pixel_inputs_enabled, self.resources.pixel_inputs_allocated) = (enabled, allocated);
        [self.resources.sgprs, self.resources.vgprs] = next;
        let is_merged = self.processor.generation >= Generation::Gfx9
            && matches!(signature.convention, CallingConvention::Hull | CallingConvention::Geometry);
        self.program.frame.wave_offset = Some(File::Scalar.physical(if is_merged { 5 } else { next[0] }, 1));
        Ok(())
    }

    fn enable_kernel_inputs(&mut self) -> Inputs {
        let mut enabled = self.entry.inputs.iter().fold(Inputs::WORKGROUP_ID_X, |all, &(input, _)| all | input);
        let frame = &mut self.program.frame;
        let has_stack = frame.bytes != 0 || frame.moves_stack;
        let has_flat_scratch =
            self.entry.needs_flat_scratch && has_stack && self.processor.has(Features::FLAT_ADDRESS_SPACE);
        enabled.set(Inputs::SCRATCH_RESOURCE, self.target.abi.passes_scratch_resource());
        enabled.set(Inputs::FLAT_SCRATCH_INIT, has_flat_scratch && self.target.abi.passes_scratch_resource());
        frame.wave_offset = Some(File::Scalar.physical(enabled.sgpr_of(Inputs::SCRATCH_WAVE_OFFSET), 1));
        if enabled.contains(Inputs::FLAT_SCRATCH_INIT) {
            frame.flat_scratch_init = Some(File::Scalar.physical(enabled.sgpr_of(Inputs::FLAT_SCRATCH_INIT), 2));
        }
        self.resources.inputs = enabled | Inputs::WORKITEM_ID_X;
        enabled
    }

    /// Puts the copies of the inputs in front of the entry block.
    pub(super) fn receive_inputs(&mut self) {
        let enabled = self.is_kernel().then(|| self.enable_kernel_inputs());
        let mut copies = std::mem::take(&mut self.entry.copies);
        for &(input, regs) in &self.entry.inputs {
            let dimension = WORKITEM_IDS.iter().position(|&id| id == input);
            let fixed = convention::SCALAR_INPUTS.iter().find(|(other, _)| *other == input).map(|&(_, regs)| regs);
            let physical = match (enabled, dimension) {
                (Some(_), Some(dimension)) => File::Vector.physical(dimension as u32, 1),
                (Some(enabled), None) => File::Scalar.physical(enabled.sgpr_of(input), regs.len()),
                (None, _) => fixed.unwrap_or(File::Vector.physical(PACKED_WORKITEM_IDS, 1)),
            };
            copies.push((regs, physical));
        }
        let mut code = Vec::with_capacity(self.program.blocks[0].insts.len() + copies.len() + 4);
        for file in File::BOTH {
            let in_file = copies.iter().filter(|(_, physical)| self.program.file(physical.first) == file);
            code.extend(in_file.map(|&(regs, physical)| Inst::pseudo(Kind::Copy, &[regs], &[physical.into()])));
            // After the SGPRs, which the descriptor may replace, and before the VGPRs, which may be spilled.
            if file == File::Scalar && self.func.signature.convention.is_entry() {
                code.push(Inst::pseudo(Kind::SetUpScratch, &[], &[]));
            }
            code.append(&mut self.entry.early_code);
        }
        code.push(Inst::pseudo(Kind::Nop, &[], &[]).with_traits(Traits::FENCE));
        code.append(&mut self.entry.code);
        code.append(&mut self.program.blocks[0].insts);
        self.program.blocks[0].insts = code;
        self.program.update_scratch_setup();
    }
}
