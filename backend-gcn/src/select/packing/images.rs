//! An image operation keeps its generic name until selection, so that other passes know its effect. Its
//! opcode and fields wait as two last operands.

use super::{Packer, Unpacked, is_image};
use ranchero_gcn_isa::{Features, Field, Modifiers, Opcode, Properties};
use ranchero_ir::{Args, Function, Inst, Op, Result, Type, Value};
use ranchero_passes::bit_fields::{from_dwords, to_dwords};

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

impl Packer<'_, '_> {
    pub(super) fn image(&mut self, inst: &Inst, result: Type) -> Result<Unpacked> {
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
        let per_dword = self.channels_per_dword(data_type)?;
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
        args.extend(has_status.then(|| self.zeros(dwords)));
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
}
