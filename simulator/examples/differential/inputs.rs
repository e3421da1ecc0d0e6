//! Makes a launch for a function from its signature. Each attempt tries other sizes and other kinds of data.

use ranchero_gcn_isa::{Features, Processor};
use ranchero_ir::meaning::from_f64;
use ranchero_ir::{AddressSpace, CallingConvention, Function, FunctionHeader, Op, Param, ParamFlags, Type};
use serde_json::{Value, json};

const BUFFER_DWORDS: usize = 1 << 14;
const POINTER_STEP: u32 = 256;
const STACK_BYTES: u32 = 4096;
const IMAGE_SIDE: u32 = 16;
const INSTRUCTION_LIMIT: u64 = 2_000_000;

pub struct Inputs {
    pub launch: Value,
    /// The floats that the function computes with.
    pub float_types: Vec<Type>,
    /// The bits that are defined in each returned register.
    pub result_masks: Vec<(String, u32)>,
}

/// What the function's integers may be used as, since other values would give poison.
#[derive(Clone, Copy)]
enum Integers {
    Indices,
    Amounts,
    Divisors,
    Any,
}

struct Generator<'a> {
    function: &'a Function,
    random: fastrand::Rng,
    attempt: u64,
    /// What its buffers are taken to hold.
    loaded_type: Type,
    packs_halves: bool,
    integers: Integers,
}

pub fn generate(header: &FunctionHeader, function: &Function, processor: &str, attempt: u64) -> Option<Inputs> {
    let insts = || function.insts().map(|value| &function.values[value]);
    let is_undefined = |value: &ranchero_ir::Value| function.values[*value].op == Op::UNDEF;
    let may_hold_undefined =
        |op| matches!(op, Op::PHI | Op::BUILD | Op::INSERT | Op::SHUFFLE) || op > Op::IMPLICIT_ARG_POINTER;
    if insts().any(|inst| !may_hold_undefined(inst.op) && inst.args.iter().any(is_undefined)) {
        return None;
    }
    let types = || insts().map(|inst| inst.ty.element());
    let float_types: Vec<_> = [Type::F64, Type::F16, Type::BF16, Type::F32]
        .into_iter()
        .filter(|&ty| types().any(|other| other == ty))
        .collect();
    let loaded = || insts().filter(|inst| inst.op == Op::LOAD).map(|inst| inst.ty.element());
    let loaded_type = loaded().find(|ty| ty.is_float()).or(loaded().next_back()).unwrap_or(Type::I32);
    let packs_halves = Processor::from_name(processor).ok()?.has(Features::INSTS_16_BIT);
    let varies = |ops: &[Op]| {
        insts().any(|inst| {
            ops.contains(&inst.op) && inst.args.last().is_some_and(|&last| function.as_constant(last).is_none())
        })
    };
    let integers = match () {
        () if varies(&[Op::EXTRACT, Op::INSERT]) => Integers::Indices,
        () if varies(&[Op::SHL, Op::LSHR, Op::ASHR]) => Integers::Amounts,
        () if varies(&[Op::UDIV, Op::SDIV, Op::UREM, Op::SREM]) => Integers::Divisors,
        () => Integers::Any,
    };
    let mut generator =
        Generator { function, random: fastrand::Rng::with_seed(attempt), attempt, loaded_type, packs_halves, integers };
    let (mut launch, result_masks) = match function.signature.convention {
        CallingConvention::Kernel => (generator.kernel(header)?, Vec::new()),
        CallingConvention::Graphics => return None,
        _ => generator.shader()?,
    };
    launch["kernel"] = json!(function.name.to_string());
    launch["limit"] = json!(INSTRUCTION_LIMIT);
    Some(Inputs { launch, float_types, result_masks })
}

impl Generator<'_> {
    /// Integers are small on even attempts, since they may be indices, sizes or aligned offsets.
    fn scalar(&mut self, ty: Type) -> u64 {
        let is_even = self.attempt.is_multiple_of(2);
        let bits = match self.integers {
            _ if ty.is_float() && is_even => from_f64(ty, 0.05 + 0.9 * self.random.f64()),
            _ if ty.is_float() => from_f64(ty, 8.0 * self.random.f64() - 3.0),
            Integers::Indices => self.random.u64(..2),
            Integers::Amounts => self.random.u64(1..8),
            Integers::Divisors if !is_even => self.random.u64(..) | 1,
            _ if self.attempt == 2 => 8 * self.random.u64(1..8),
            _ if is_even => self.random.u64(1..8),
            _ => (self.random.i64(..) >> (self.random.u32(0..4) * 16 + 64 - ty.bits().min(64)).min(60)) as u64,
        };
        bits & ty.mask()
    }

    fn dwords(&mut self, ty: Type, count: usize) -> Vec<u32> {
        let ty = if [8, 16, 32, 64].contains(&ty.bits()) { ty } else { Type::I32 };
        let elements = (0..count * 32 / ty.bits() as usize + 1)
            .map(|_| self.scalar(ty).to_le_bytes().into_iter().take(ty.bytes() as usize));
        let bytes: Vec<u8> = elements.flatten().collect();
        bytes.as_chunks().0.iter().take(count).map(|word| u32::from_le_bytes(*word)).collect()
    }

    fn buffer(&mut self) -> Value {
        json!({"buffer": "u32", "data": self.dwords(self.loaded_type, BUFFER_DWORDS)})
    }

    /// Of the shape that the function's image operations name, with mip levels if a shader samples it.
    fn image(&mut self, is_mipmapped: bool) -> Value {
        let operation = self.function.image_operations.first().map(ToString::to_string).unwrap_or_default();
        let shape = operation.rsplit('.').next().unwrap_or_default();
        let is_array = shape.contains("array") || shape == "cube";
        let dimensions = if shape.starts_with("1d") {
            1
        } else if shape == "3d" {
            3
        } else {
            2
        } + usize::from(is_array);
        let [width, height, depth] = [0, 1, 2].map(|axis| if axis < dimensions { IMAGE_SIDE } else { 0 });
        let channels = if operation.contains("atomic") { 1 } else { 4 };
        let data: Vec<f64> = (0..channels * IMAGE_SIDE.pow(dimensions as u32) as usize)
            .map(|_| 0.05 + 0.9 * self.random.f64())
            .collect();
        let image = json!({"width": width, "height": height, "depth": depth, "array": is_array, "channels": channels, "extra_levels": if is_mipmapped { 3 } else { 0 }});
        let smaller_levels = (0..if is_mipmapped { channels * 14 } else { 0 }).map(|index| index as f64);
        json!({"buffer": "f32", "image": image, "data": data.into_iter().chain(smaller_levels).collect::<Vec<_>>()})
    }

    fn kernel(&mut self, header: &FunctionHeader) -> Option<Value> {
        let attributes = &self.function.attributes;
        let is_opencl = header.arguments.iter().any(|argument| argument.type_name.is_some());
        let most = attributes.work_group_size.map_or(64, |(least, most)| most.min(64).max(least));
        let local = attributes.required_work_group_size.unwrap_or(if is_opencl && most == 64 {
            [8, 8, 1]
        } else {
            [most, 1, 1]
        });
        let global = if is_opencl { [2 * local[0], 2 * local[1], local[2]] } else { local };
        let mut arguments = Vec::new();
        for (index, param) in self.function.signature.params.iter().enumerate() {
            let type_name =
                header.arguments.get(index).and_then(|argument| argument.type_name.as_deref()).unwrap_or_default();
            arguments.push(self.kernel_argument(param, type_name)?);
        }
        Some(json!({"dimensions": 2, "global": global, "local": local, "args": arguments}))
    }

    fn kernel_argument(&mut self, param: &Param, type_name: &str) -> Option<Value> {
        let ty = param.parts.first()?.ty;
        if param.flags.intersects(ParamFlags::AGGREGATE | ParamFlags::BYREF)
            || (ty.is_vector() && (ty.is_pointer() || !ty.element_bits().is_multiple_of(8)))
        {
            return None;
        }
        Some(match ty.is_pointer().then(|| ty.address_space()) {
            Some(_) if type_name.starts_with("image") => self.image(false),
            Some(_) if type_name == "sampler_t" => json!({"sampler": {"filter": "linear"}}),
            Some(AddressSpace::LOCAL) => json!({"local": 4096}),
            Some(AddressSpace::FLAT | AddressSpace::GLOBAL | AddressSpace::CONSTANT) => self.buffer(),
            Some(_) => return None,
            // A library's integers are sizes, strides and offsets.
            None if type_name == "int" => {
                let sizes = [u64::from(IMAGE_SIDE), 64, self.random.u64(9..17), self.random.u64(1..6)];
                json!({"value": "u32", "data": [sizes[self.attempt as usize % sizes.len()]]})
            }
            None => {
                let mut bytes: Vec<u8> = self
                    .dwords(ty.element(), param.size.div_ceil(4) as usize)
                    .into_iter()
                    .flat_map(u32::to_le_bytes)
                    .collect();
                bytes.truncate(param.size as usize);
                bytes[0] &= if ty == Type::I1 { 1 } else { 255 };
                json!({"value": "u8", "data": bytes})
            }
        })
    }

    /// The type of what each of a value's registers holds, where every compiler must agree on that.
    fn registers(&self, ty: Type) -> Option<Vec<Type>> {
        match ty.element_bits() {
            32 | 64 => Some(vec![ty.element(); ty.dword_count() as usize]),
            16 if self.packs_halves => Some(
                (0..ty.dword_count())
                    .map(|index| ty.element().vector(if 2 * index + 1 < ty.lanes() { 2 } else { 0 }))
                    .collect(),
            ),
            1 | 8 | 16 if ty.is_int() && !ty.is_vector() => Some(vec![ty]),
            _ => None,
        }
    }

    /// A value for each lane in each register, one register after another.
    fn lanes(&mut self, ty: Type, flags: ParamFlags) -> Option<Vec<u32>> {
        let count = self.registers(ty)?.len();
        let mut lane = || match self.dwords(ty.element(), count) {
            _ if flags.contains(ParamFlags::SIGNEXT) && ty.bits() < 32 => {
                vec![ranchero_ir::sign_extend(self.scalar(ty), ty.bits()) as u32]
            }
            _ if flags.contains(ParamFlags::ZEROEXT) && ty.bits() < 32 => vec![self.scalar(ty) as u32],
            dwords => dwords,
        };
        let lanes: Vec<_> = (0..64).map(|_| lane()).collect();
        Some((0..count).flat_map(|register| lanes.iter().map(move |lane| lane[register])).collect())
    }

    fn scalar_argument(&mut self, ty: Type, flags: ParamFlags) -> Option<Value> {
        let follows_image = !self.function.image_operations.is_empty();
        Some(match (ty.is_int() || ty.is_pointer(), ty.bits()) {
            (true, 256) if follows_image => self.image(true),
            (true, 128) if follows_image && ty.is_vector() => {
                json!({"sampler": {"normalized": true, "address": "repeat", "filter": "linear"}})
            }
            (true, 128) if ty.is_pointer() || ty == Type::dwords(4) => {
                let mut buffer = self.buffer();
                buffer["stride"] = json!(16 * (self.attempt / 2));
                buffer
            }
            (_, 64) if ty.is_pointer() => self.buffer(),
            _ if ty.is_pointer() || ty.dword_count() == 3 => return None,
            _ => json!({"value": "u32", "data": self.lanes(ty, flags)?.into_iter().step_by(64).collect::<Vec<_>>()}),
        })
    }

    fn shader(&mut self) -> Option<(Value, Vec<(String, u32)>)> {
        let signature = &self.function.signature;
        let (is_callable, mut arguments, mut vgprs) = (!signature.convention.is_entry(), Vec::new(), Vec::new());
        let (mut vgpr_count, mut buffers) = (0, Vec::new());
        let scalar_count = signature.parts().filter(|(param, _)| param.flags.contains(ParamFlags::INREG)).count();
        for (param, part) in signature.parts() {
            if param.flags.contains(ParamFlags::INREG) {
                arguments.push(self.scalar_argument(part.ty, param.flags)?);
            } else if param.flags.intersects(ParamFlags::BYVAL | ParamFlags::BYREF) {
                return None;
            } else if part.ty.is_pointer() && part.ty.bits() == 64 {
                // Its buffer comes after the arguments in SGPRs.
                vgprs.push(json!({"address_of": scalar_count + buffers.len(), "step": POINTER_STEP}));
                buffers.push(self.buffer());
                vgpr_count += 2;
            } else if part.ty.is_pointer() {
                let step = if part.ty.address_space() == AddressSpace::LOCAL { POINTER_STEP } else { 0 };
                let offsets: Vec<_> = (0..64).map(|lane| STACK_BYTES / 2 + lane * step).collect();
                vgprs.push(json!({"buffer": "u32", "data": offsets}));
                vgpr_count += 1;
            } else {
                let data = self.lanes(part.ty, param.flags)?;
                vgpr_count += data.len() / 64;
                vgprs.push(json!({"buffer": "u32", "data": data}));
            }
        }
        arguments.extend(buffers);
        let (mut counts, mut masks) = ([0; 2], Vec::new());
        for part in &signature.result.parts {
            let is_scalar = !is_callable && !part.ty.is_float();
            for ty in self.registers(part.ty)? {
                let count = &mut counts[usize::from(is_scalar)];
                let is_extended = signature.result.flags.intersects(ParamFlags::ZEROEXT | ParamFlags::SIGNEXT);
                masks.push((
                    format!("{}{count}", if is_scalar { 's' } else { 'v' }),
                    if is_extended { u32::MAX } else { ty.mask() as u32 },
                ));
                *count += 1;
            }
        }
        // The rest would go on the stack, and a function's attributes would change the mode.
        let has_own_mode = self.function.attributes.float_mode != Default::default();
        if is_callable && (vgpr_count > 31 || counts[0] > 32 || has_own_mode) {
            return None;
        }
        let attributes: Vec<_> = (0..32).map(|_| [(); 3].map(|()| self.random.f32())).collect();
        let exec = if self.attempt < 2 { u64::MAX } else { self.random.u64(..) | 1 };
        let shader = json!({"exec": exec, "vgprs": vgprs, "attributes": attributes, "callable": is_callable, "returned_vgprs": counts[0], "returned_sgprs": counts[1]});
        Some((json!({"args": arguments, "shader": shader, "stack": STACK_BYTES, "dynamic_local": 24 << 10}), masks))
    }
}
