//! `getelementptr` and `alloca`.

use super::Lowerer;
use crate::constants::Step;
use crate::limits::MAX_STACK_BYTES;
use crate::syntax::{Attribute, Operand, Statement, fail};
use crate::types::Ty;
use ranchero_ir::{AddressSpace, Flags, Op, Result, StackSlot, Type, Value};

impl<'l> Lowerer<'l> {
    /// The steps keep their order, since `inbounds` and `nuw` hold for each sum on the way, and only for those.
    pub(super) fn element_pointer(
        &mut self,
        statement: &Statement,
        base: &Operand,
        indices: &'l [Operand],
    ) -> Result<Value> {
        let mut ty = self.typed(base, Type::is_pointer, "a pointer")?;
        for index in indices {
            match index.ty {
                Ty::Value(vector) if vector.is_vector() && (!ty.is_vector() || ty.lanes() == vector.lanes()) => {
                    ty = ty.vector(vector.lanes());
                }
                Ty::Value(vector) if vector.is_vector() => {
                    return self.reader.mismatch(index, &format!("{} lanes", ty.lanes()));
                }
                _ => {}
            }
        }
        let base = self.value(base)?;
        let mut address = self.broadcast(base, ty);
        let mut pending = 0i64;
        for step in self.reader.address_steps(statement.ty, indices, statement.at)? {
            match step {
                Step::Bytes(bytes) => pending = pending.wrapping_add(bytes),
                Step::Scaled(index, stride) => {
                    address = self.add_constant(address, std::mem::take(&mut pending), statement.flags);
                    let bytes = self.scaled_index(index, stride, ty, statement.flags)?;
                    address = self.build().flagged(Op::PTRADD, statement.flags, ty, &[address, bytes]);
                }
            }
        }
        Ok(self.add_constant(address, pending, statement.flags))
    }

    pub(super) fn add_constant(&mut self, address: Value, bytes: i64, flags: Flags) -> Value {
        if bytes == 0 {
            return address;
        }
        let ty = self.func[address].ty;
        let bytes = self.splat(ty.as_int(), bytes as u64);
        self.build().flagged(Op::PTRADD, flags, ty, &[address, bytes])
    }

    fn scaled_index(&mut self, index: &Operand, stride: u64, pointer: Type, flags: Flags) -> Result<Value> {
        let (index, ty) = (self.value(index)?, pointer.as_int());
        let index = self.broadcast(index, ty);
        let index = self.build().resize(index, ty, Op::SEXT);
        let stride = stride & ty.element().mask();
        let (op, factor) = match stride {
            1 => return Ok(index),
            _ if stride.is_power_of_two() => (Op::SHL, stride.trailing_zeros().into()),
            _ => (Op::MUL, stride),
        };
        let signed = if flags.contains(Flags::INBOUNDS) { Flags::NSW } else { Flags::empty() };
        let factor = self.splat(ty, factor);
        Ok(self.build().flagged(op, flags & Flags::NUW | signed, ty, &[index, factor]))
    }

    pub(super) fn alloca(&mut self, statement: &Statement, count: Option<&Operand>) -> Result<Value> {
        let layout = self.reader.types.sized(statement.ty, statement.at)?;
        let (mut align, mut space) = (layout.align, self.source.dialect.default_space());
        for &attribute in self.reader.syntax.attributes(statement.attributes) {
            match attribute {
                Attribute::Align(written) => align = written,
                Attribute::Space(written) => space = written,
                _ => {}
            }
        }
        if space != AddressSpace::PRIVATE {
            return fail(statement.at, "an `alloca` must be in private memory, `addrspace(5)`");
        }
        let count = match count {
            Some(count) => {
                self.typed(count, |ty| ty.is_int() && !ty.is_vector(), "an integer")?;
                self.value(count)?
            }
            None => self.func.constant(Type::I32, 1),
        };
        let known_size = self.func.as_constant(count).map(|count| count.saturating_mul(layout.size));
        if known_size.unwrap_or(layout.size).max(align.into()) > MAX_STACK_BYTES {
            return fail(statement.at, format!("an `alloca` may have at most {MAX_STACK_BYTES} bytes"));
        }
        let ty = self.source.dialect.pointer(space);
        let bytes = match known_size {
            Some(size) if self.block == self.func.entry() => {
                let slot = self.func.stack_slots.push(StackSlot { size: size as u32, align });
                return Ok(self.build().with_imm(Op::STACK_ADDRESS, ty, &[], slot.as_u32().into()));
            }
            Some(size) => self.func.constant(Type::I32, size),
            None => {
                let count = self.build().resize(count, Type::I32, Op::ZEXT);
                self.build().binary_constant(Op::MUL, count, layout.size)
            }
        };
        Ok(self.build().with_imm(Op::STACK_ALLOC, ty, &[bytes], align.into()))
    }
}
