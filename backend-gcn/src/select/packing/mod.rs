//! Packs the data and addresses of image and buffer intrinsics into the dwords that the instructions take.
//! It runs on the Source form, where the types still say how many channels there are, and how wide.

mod buffers;
mod images;

pub use images::take_opcodes;

use crate::Unit;
use ranchero_gcn_isa::{Features, Processor};
use ranchero_ir::{Args, Builder, Error, Inst, Op, Result, Rewrite, Type, Value};
use ranchero_passes::bit_fields::{build_dwords, reinterpret};
use rustc_hash::FxHashMap;

/// What stands for a result: the data, and the status word.
type Unpacked = Option<[Value; 2]>;

fn is_image(op: Op) -> bool {
    matches!(op, Op::IMAGE_READ | Op::IMAGE_WRITE)
}

fn needs_packing(op: Op) -> bool {
    is_image(op) || (Op::BUFFER_LOAD..=Op::TYPED_BUFFER_STORE).contains(&op) || op == Op::S_BUFFER_LOAD
}

pub fn run(unit: &mut Unit) -> Result<()> {
    let (func, processor) = (&mut unit.func, &unit.target.processor);
    if !func.values.values().any(|inst| needs_packing(inst.op)) {
        return Ok(());
    }
    // With a status word the result is a tuple, whose data has the type of its projection.
    let is_data = |inst: &&Inst| inst.op == Op::PROJECT && func[inst.args[1]].imm == 0;
    let data_types: FxHashMap<Value, Type> =
        func.insts().map(|value| &func[value]).filter(is_data).map(|inst| (inst.args[0], inst.ty)).collect();
    let mut tuples = FxHashMap::<Value, [Value; 2]>::default();
    func.rewrite(|b, value| {
        if b.func[value].op == Op::PROJECT
            && let Some(parts) = tuples.get(&b.func[value].args[0])
        {
            return Ok(Rewrite::Replace(parts[usize::from(b.func[b.func[value].args[1]].imm != 0)]));
        }
        if !needs_packing(b.func[value].op) {
            return Ok(Rewrite::Keep);
        }
        let (inst, mut packer) = (b.func[value].clone(), Packer { b, processor });
        let ty = if inst.ty == Type::TUPLE { data_types.get(&value).copied().unwrap_or(Type::F32) } else { inst.ty };
        Ok(match if is_image(inst.op) { packer.image(&inst, ty)? } else { packer.buffer(&inst, ty)? } {
            Some(parts) if inst.ty == Type::TUPLE => {
                tuples.insert(value, parts);
                Rewrite::Remove
            }
            Some([data, _]) => Rewrite::Replace(data),
            None => Rewrite::Remove,
        })
    })
}

struct Packer<'a, 'b> {
    b: &'a mut Builder<'b>,
    processor: &'a Processor,
}

impl Packer<'_, '_> {
    fn refuse<T>(&self, what: &str) -> Result<T> {
        Err(Error::new(self.b.location, format!("{} has no {what}", self.processor.name)))
    }

    fn channels_per_dword(&self, data: Type) -> Result<u32> {
        match data.element_bits() {
            32 | 64 => Ok(1),
            16 if self.processor.has(Features::UNPACKED_D16_VMEM) => Ok(1),
            16 if self.processor.has(Features::GFX8_INSTS) => Ok(2),
            bits => self.refuse(&format!("image or buffer channels of {bits} bits")),
        }
    }

    /// The old value of a result with a status word: a fetch that fails writes only the status.
    fn zeros(&mut self, dwords: u32) -> Value {
        let zeros = vec![self.b.i32(0); dwords as usize];
        self.tuple(&zeros)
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
