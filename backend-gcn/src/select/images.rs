//! Packs the operands of image intrinsics as the instructions take them. The operation keeps its generic
//! name until selection, with its opcode and fields as two last operands, so other passes know its effect.

use crate::Unit;
use ranchero_gcn_isa::{Features, Field, Modifiers, Opcode, Processor, Properties};
use ranchero_ir::{Args, Builder, Error, Function, Inst, Op, Result, Rewrite, Type, Value};
use ranchero_passes::bit_fields::{build_dwords, from_dwords, reinterpret, to_dwords};
use rustc_hash::FxHashMap;

fn is_image(op: Op) -> bool {
    matches!(op, Op::IMAGE_READ | Op::IMAGE_WRITE)
}

pub fn pack_operands(unit: &mut Unit) -> Result<()> {
    let (func, processor) = (&mut unit.func, &unit.target.processor);
    if func.image_operations.is_empty() {
        return Ok(());
    }
    // With a status word the result is a tuple, whose data has the type of its projection.
    let is_data =
        |inst: &&Inst| inst.op == Op::PROJECT && is_image(func[inst.args[0]].op) && func[inst.args[1]].imm == 0;
    let data_types: FxHashMap<Value, Type> =
        func.insts().map(|value| &func[value]).filter(is_data).map(|inst| (inst.args[0], inst.ty)).collect();
    let mut tuples = FxHashMap::default();
    func.rewrite(|b, value| {
        let inst = b.func[value].clone();
        if inst.op == Op::PROJECT {
            let parts: Option<&[Value; 2]> = tuples.get(&inst.args[0]);
            return Ok(parts
                .map_or(Rewrite::Keep, |parts| Rewrite::Replace(parts[usize::from(b.func[inst.args[1]].imm != 0)])));
        }
        if !is_image(inst.op) {
            return Ok(Rewrite::Keep);
        }
        let ty = if inst.ty == Type::TUPLE { data_types.get(&value).copied().unwrap_or(Type::F32) } else { inst.ty };
        Ok(match (Image { b, processor }).pack(&inst, ty)? {
            Some(parts) if inst.ty == Type::TUPLE => {
                tuples.insert(value, parts);
                Rewrite::Remove
            }
            Some([data, _]) => Rewrite::Replace(data),
            None => Rewrite::Remove,
        })
    })
}

/// Gives each packed operation its machine opcode.
pub fn take_opcodes(func: &mut Function) {
    for value in func.values.keys().take(if func.image_operations.is_empty() { 0 } else { usize::MAX }) {
        if is_image(func[value].op)
            && let [.., opcode, modifiers] = func[value].args[..]
        {
            let (opcode, modifiers) = (Opcode(func[opcode].imm as u16), func[modifiers].imm);
            let inst = &mut func[value];
            inst.args.truncate(inst.args.len() - 2);
            (inst.op, inst.imm) = (opcode.op(), inst.imm & u64::from(u32::MAX) | modifiers << 32);
        }
    }
}

fn opcode_of(operation: &str) -> Option<Opcode> {
    let name = match operation {
        "getresinfo" => "get_resinfo".into(),
        "getlod" => "get_lod".into(),
        _ if operation.starts_with("atomic") => operation.replace('.', "_") + "_rtn",
        _ => operation.replace('.', "_"),
    };
    Opcode::from_name(&format!("image_{name}"))
}

struct Image<'a, 'b> {
    b: &'a mut Builder<'b>,
    processor: &'a Processor,
}

impl Image<'_, '_> {
    fn refuse<T>(&self, what: &str) -> Result<T> {
        Err(Error::new(self.b.location, format!("{} has no {what}", self.processor.name)))
    }

    /// The data and the status word, if there is a result.
    fn pack(&mut self, inst: &Inst, result: Type) -> Result<Option<[Value; 2]>> {
        let name = self.b.func.image_operations[(inst.imm >> 32) as usize].clone();
        let (operation, dimension) = name.rsplit_once('.').unwrap_or_default();
        let Some(opcode) = opcode_of(operation).filter(|opcode| opcode.exists_on(self.processor)) else {
            return self.refuse(&format!("image operation `{operation}`"));
        };
        let (is_atomic, has_sampler) =
            (opcode.has(Properties::ATOMIC), opcode.sources().last().is_some_and(|slot| slot.dwords == 4));
        let data_count = usize::from(inst.op == Op::IMAGE_WRITE) + usize::from(operation == "atomic.cmpswap");
        let (data, rest) = inst.args.split_at(data_count);
        let (mask, rest) = rest.split_at(usize::from(!is_atomic));
        let (address, rest) = rest.split_at(rest.len() - if has_sampler { 5 } else { 3 });
        let number = |value: Value| self.b.func[value].imm as u32;
        let (status, policy) = (number(rest[rest.len() - 2]), number(rest[rest.len() - 1]));
        let data_type = data.first().map_or(result, |&data| self.b.func[data].ty);
        let is_half = data_type.element_bits() == 16;
        let mask =
            mask.first().map_or((1 << (data_type.dword_count() * data_count as u32)) - 1, |&mask| number(mask) & 15);
        let has_short_address = address.iter().any(|&word| self.b.func[word].ty.bits() == 16);
        if is_half && !self.processor.has(Features::GFX8_INSTS) {
            return self.refuse("16-bit image data");
        }
        if has_short_address
            && (!self.processor.has(Features::A16) || self.b.func[address[address.len() - 1]].ty.bits() != 16)
        {
            return self.refuse("16-bit image addresses of this kind");
        }
        if self.b.func[rest[0]].ty.dword_count() != 8 {
            return self.refuse("support for short image descriptors");
        }
        if mask == 0 && status == 0 && inst.op == Op::IMAGE_READ {
            return Ok(Some([self.b.func.undef(result); 2]));
        }
        let modifiers = [
            (Field::DMASK, mask.max((status != 0).into())),
            (Field::UNORM, if has_sampler { number(rest[2]) } else { 1 }),
            (Field::DA, (dimension.contains("array") || dimension == "cube").into()),
            (Field::A16, has_short_address.into()),
            (Field::D16, is_half.into()),
            (Field::TFE, status),
            (Field::LWE, status >> 1),
            (Field::GLC, if is_atomic { 0 } else { policy }),
            (Field::SLC, policy >> 1),
        ];
        let modifiers = modifiers.into_iter().fold(Modifiers::NONE, |all, (field, value)| all.with(field, value));
        let channels = if opcode.has(Properties::GATHERS) { 4 } else { modifiers.get(Field::DMASK).count_ones() };
        let per_dword = if is_half && !self.processor.has(Features::UNPACKED_D16_VMEM) { 2 } else { 1 };
        let data_dwords = channels.div_ceil(per_dword);

        let mut args = Args::new();
        match *data {
            [] => {}
            [stored] if !is_atomic => args.push(self.stored_channels(stored, channels, per_dword)),
            _ => {
                let words = data.iter().flat_map(|&part| to_dwords(self.b, part)).collect::<Args>();
                args.push(self.tuple(&words));
            }
        }
        args.push(self.address(address, operation, dimension));
        args.extend_from_slice(&rest[..1 + usize::from(has_sampler)]);
        let has_status = modifiers.keeps_old_result(opcode) && inst.op == Op::IMAGE_READ;
        let dwords = data_dwords + u32::from(has_status);
        if has_status {
            // A fetch that fails writes only the status.
            let zeros = vec![self.b.i32(0); dwords as usize];
            args.push(self.tuple(&zeros));
        }
        args.extend([self.b.i32(opcode.0.into()), self.b.i32(modifiers.0)]);
        let ty = if result == Type::VOID { result } else { Type::dwords(dwords) };
        let raw = self.b.push(Inst { ty, args, ..inst.clone() });
        if result == Type::VOID {
            return Ok(None);
        }
        let words = to_dwords(self.b, raw);
        let status = if has_status { words[data_dwords as usize] } else { self.b.i32(0) };
        let data = match is_atomic {
            true => from_dwords(self.b, &words, 0, result),
            false => self.loaded_channels(&words, result, channels, per_dword),
        };
        Ok(Some([data, status]))
    }

    fn tuple(&mut self, words: &[Value]) -> Value {
        build_dwords(self.b, words)
    }

    /// One value of 32 bits, or one or two of 16.
    fn word(&mut self, parts: &[Value]) -> Value {
        let ty = self.b.func[parts[0]].ty;
        if ty.bits() == 32 {
            return reinterpret(self.b, parts[0], Type::I32);
        }
        let upper = parts.get(1).copied().unwrap_or_else(|| self.b.func.undef(ty));
        let pair = self.b.op(Op::BUILD, ty.vector(2), &[parts[0], upper]);
        reinterpret(self.b, pair, Type::I32)
    }

    /// Sixteen-bit parts pair up within the gradients along each axis, and within the coordinates.
    fn address(&mut self, parts: &[Value], operation: &str, dimension: &str) -> Value {
        let has = |word: &str| usize::from(operation.split('.').any(|other| other == word));
        let axes = match dimension {
            "1d" | "1darray" => 1,
            "3d" => 3,
            _ => 2,
        };
        let (extras, rest) = parts.split_at(has("o") + has("b") + has("c"));
        let (gradients, coordinates) = rest.split_at(2 * axes * (has("d") + has("cd")));
        let mut words = Args::new();
        for group in extras.chunks(1).chain(gradients.chunks(axes)).chain([coordinates]) {
            let per_dword = 32 / self.b.func[group[0]].ty.bits() as usize;
            words.extend(group.chunks(per_dword).map(|parts| self.word(parts)));
        }
        // There is no tuple of more than 12 registers but that of 16.
        if words.len() > 12 {
            words.resize(16, self.b.func.undef(Type::I32));
        }
        self.tuple(&words)
    }

    fn stored_channels(&mut self, data: Value, channels: u32, per_dword: u32) -> Value {
        let ty = self.b.func[data].ty;
        let mut lane = |index: u32| match index < ty.lanes() {
            true if ty.is_vector() => self.b.extract(data, index),
            true => data,
            false => self.b.func.undef(ty.element()),
        };
        let lanes: Args = (0..channels.max(1)).map(&mut lane).collect();
        let words: Args = lanes.chunks(per_dword as usize).map(|parts| self.word(parts)).collect();
        self.tuple(&words)
    }

    fn loaded_channels(&mut self, words: &[Value], ty: Type, channels: u32, per_dword: u32) -> Value {
        let element = ty.element();
        let lane = |index: u32| match index < channels {
            true if element.bits() == 16 => {
                let pair = reinterpret(self.b, words[(index / per_dword) as usize], element.vector(2));
                self.b.extract(pair, index % per_dword)
            }
            true => reinterpret(self.b, words[index as usize], element),
            false => self.b.func.undef(element),
        };
        let lanes: Args = (0..ty.lanes()).map(lane).collect();
        if ty.is_vector() { self.b.op(Op::BUILD, ty, &lanes) } else { lanes[0] }
    }
}
