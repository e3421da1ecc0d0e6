//! A buffer operation's data becomes dwords. A formatted one also gets its shape into the format operand,
//! above the format itself, and one with a status word gets its old value as data.

use super::{Packer, Unpacked};
use ranchero_gcn_isa::Features;
use ranchero_ir::{Access, Args, Inst, Op, Result, Type, Value};
use ranchero_passes::bit_fields::{from_dwords, to_dwords};

const OFFSET: usize = 2;
const FORMAT: usize = 6;
const DATA: usize = 7;
/// The rules read these bits of the format operand.
const CHANNELS_SHIFT: u32 = 8;
const HALF_CHANNELS: u32 = 1 << 12;

impl Packer<'_, '_> {
    pub(super) fn buffer(&mut self, inst: &Inst, result: Type) -> Result<Unpacked> {
        match inst.op {
            Op::S_BUFFER_LOAD if result.bytes() < 4 => self.refuse("scalar buffer loads of less than a dword"),
            Op::S_BUFFER_LOAD => {
                let ty = Type::dwords(result.dword_count().next_power_of_two());
                let raw = self.b.push(Inst { ty, ..inst.clone() });
                let words = to_dwords(self.b, raw);
                Ok(Some([from_dwords(self.b, &words, 0, result); 2]))
            }
            Op::BUFFER_LOAD => self.plain_load(inst, result),
            Op::BUFFER_STORE => {
                self.plain_store(inst);
                Ok(None)
            }
            _ => self.formatted(inst, result),
        }
    }

    /// The most of so many bytes that one instruction moves.
    fn piece(&self, bytes: u32) -> u32 {
        match bytes {
            12..16 if !self.processor.has(Features::GFX7_INSTS) => 8,
            4.. => bytes & !3,
            _ => bytes.min(2),
        }
    }

    fn with_size(&mut self, inst: &Inst, bytes: u32, ty: Type, args: Args) -> Value {
        let access = Access { bytes, ..self.b.func.accesses[inst.access_id()] };
        self.b.memory(inst.op, ty, &args, access)
    }

    /// The dwords that a load gives, the last of them its status word if it has one.
    fn load(&mut self, inst: &Inst, mut args: Args, bytes: u32, dwords: u32) -> (Args, Value) {
        let has_status = inst.ty == Type::TUPLE;
        let dwords = dwords + u32::from(has_status);
        args.extend(has_status.then(|| self.zeros(dwords)));
        let raw = self.with_size(inst, bytes, Type::dwords(dwords), args);
        let words = Args::from_slice(&to_dwords(self.b, raw));
        let last = words[words.len() - 1];
        (words, last)
    }

    /// Reading on to the end of the last dword is harmless, since a buffer checks its range.
    fn plain_load(&mut self, inst: &Inst, result: Type) -> Result<Unpacked> {
        let bytes = (result.bytes()..=16).find(|&bytes| self.piece(bytes) == bytes).unwrap_or(16);
        let (words, status) = self.load(inst, inst.args.clone(), bytes, bytes.div_ceil(4));
        Ok(Some([from_dwords(self.b, &words, 0, result), status]))
    }

    fn plain_store(&mut self, inst: &Inst) {
        let (size, words) = (self.b.func[inst.args[DATA]].ty.bytes(), to_dwords(self.b, inst.args[DATA]));
        let mut done = 0;
        while done < size {
            let (bytes, mut args) = (self.piece(size - done), inst.args.clone());
            let data = self.tuple(&words[done as usize / 4..][..bytes.div_ceil(4) as usize]);
            args[DATA] =
                if done % 4 == 0 { data } else { self.b.binary_constant(Op::LSHR, data, u64::from(done % 4 * 8)) };
            args[OFFSET] = self.b.binary_constant(Op::ADD, args[OFFSET], done.into());
            self.with_size(inst, bytes, Type::VOID, args);
            done += bytes;
        }
    }

    fn formatted(&mut self, inst: &Inst, result: Type) -> Result<Unpacked> {
        let ty = inst.args.get(DATA).map_or(result, |&data| self.b.func[data].ty);
        if ty.lanes() > 4 || ty.element_bits() > 32 {
            return self.refuse(&format!("formatted buffer access of `{ty}`"));
        }
        let (channels, per_dword, mut args) = (ty.lanes(), self.channels_per_dword(ty)?, inst.args.clone());
        let shape = channels << CHANNELS_SHIFT | if ty.element_bits() == 16 { HALF_CHANNELS } else { 0 };
        args[FORMAT] = self.b.i32(self.b.func[args[FORMAT]].imm as u32 & 0x7f | shape);
        if result == Type::VOID {
            args[DATA] = self.stored_channels(args[DATA], channels, per_dword);
            self.with_size(inst, ty.bytes(), Type::VOID, args);
            return Ok(None);
        }
        let (words, status) = self.load(inst, args, ty.bytes(), channels.div_ceil(per_dword));
        Ok(Some([self.loaded_channels(&words, result, channels, per_dword), status]))
    }
}
