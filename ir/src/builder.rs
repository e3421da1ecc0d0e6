//! Making instructions, and the walk that most passes use to replace them.

use crate::{Access, Block, Flags, Function, Inst, Location, Op, Result, Type, Value, sign_extend};
use cranelift_entity::{SecondaryMap, packed_option::PackedOption};

/// Appends instructions to the end of `block`.
pub struct Builder<'a> {
    pub func: &'a mut Function,
    pub block: Block,
    /// Given to each new instruction.
    pub location: Location,
}

impl<'a> Builder<'a> {
    pub fn new(func: &'a mut Function, block: Block, location: Location) -> Self {
        Builder { func, block, location }
    }

    #[inline]
    pub fn push(&mut self, inst: Inst) -> Value {
        let value = self.func.values.push(inst);
        self.func.blocks[self.block].insts.push(value);
        value
    }

    #[inline]
    pub fn op(&mut self, op: Op, ty: Type, args: &[Value]) -> Value {
        self.push(Inst::new(op, ty, args, self.location))
    }

    #[inline]
    pub fn flagged(&mut self, op: Op, flags: Flags, ty: Type, args: &[Value]) -> Value {
        self.push(Inst { flags, ..Inst::new(op, ty, args, self.location) })
    }

    pub fn with_imm(&mut self, op: Op, ty: Type, args: &[Value], imm: u64) -> Value {
        self.push(Inst { imm, ..Inst::new(op, ty, args, self.location) })
    }

    pub fn memory(&mut self, op: Op, ty: Type, args: &[Value], access: Access) -> Value {
        let access = self.func.accesses.push(access);
        self.with_imm(op, ty, args, access.as_u32().into())
    }

    /// An operation whose result has the type of `left`.
    pub fn binary(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.op(op, self.func[left].ty, &[left, right])
    }

    /// The same, with a constant of that type on the right.
    pub fn binary_constant(&mut self, op: Op, left: Value, right: u64) -> Value {
        let right = self.func.constant(self.func[left].ty, right);
        self.binary(op, left, right)
    }

    pub fn compare(&mut self, op: Op, left: Value, right: Value) -> Value {
        self.op(op, self.func[left].ty.with_element(Type::I1), &[left, right])
    }

    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.op(Op::SELECT, self.func[then].ty, &[condition, then, otherwise])
    }

    pub fn i32(&mut self, bits: u32) -> Value {
        self.func.constant(Type::I32, bits.into())
    }

    pub fn extract(&mut self, vector: Value, lane: u32) -> Value {
        let lane = self.i32(lane);
        self.op(Op::EXTRACT, self.func[vector].ty.element(), &[vector, lane])
    }

    pub fn project(&mut self, tuple: Value, index: u32, ty: Type) -> Value {
        let index = self.i32(index);
        self.op(Op::PROJECT, ty, &[tuple, index])
    }

    /// The value itself when it has that type already.
    pub fn bitcast(&mut self, value: Value, ty: Type) -> Value {
        if self.func[value].ty == ty { value } else { self.op(Op::BITCAST, ty, &[value]) }
    }

    /// Truncates an integer, widens it with `extension`, or leaves it as it is.
    pub fn resize(&mut self, value: Value, ty: Type, extension: Op) -> Value {
        if let Some(bits) = self.func.as_constant(value).filter(|_| ty.bits() <= 64 && !ty.is_vector()) {
            let signed = sign_extend(bits, self.func[value].ty.bits()) as u64;
            return self.func.constant(ty, if extension == Op::SEXT { signed } else { bits });
        }
        match self.func[value].ty.bits().cmp(&ty.bits()) {
            std::cmp::Ordering::Less => self.op(extension, ty, &[value]),
            std::cmp::Ordering::Equal => value,
            std::cmp::Ordering::Greater => self.op(Op::TRUNC, ty, &[value]),
        }
    }

    /// Ends the block. The caller gives the target's phis their new last operand.
    pub fn jump(&mut self, target: Block) {
        self.op(Op::JUMP, Type::VOID, &[]);
        self.func.add_edge(self.block, target);
    }

    pub fn branch(&mut self, condition: Value, then: Block, otherwise: Block) {
        if then == otherwise {
            return self.jump(then);
        }
        self.op(Op::BRANCH, Type::VOID, &[condition]);
        self.func.add_edge(self.block, then);
        self.func.add_edge(self.block, otherwise);
    }
}

/// What becomes of an instruction in [`Function::rewrite`].
pub enum Rewrite {
    /// It stays, after whatever was built, with any change made to it in place.
    Keep,
    Replace(Value),
    /// It has no users left.
    Remove,
}

impl Function {
    /// Visits every instruction in the layout's order, with a builder that inserts in front of it.
    /// Its operands have been replaced by then, except those of phis that come over back edges.
    #[inline]
    pub fn rewrite(&mut self, mut visit: impl FnMut(&mut Builder, Value) -> Result<Rewrite>) -> Result<()> {
        let mut replacements = SecondaryMap::<Value, PackedOption<Value>>::new();
        let mut has_replaced = false;
        let mut old = Vec::new();
        for position in 0..self.layout.len() {
            let block = self.layout[position];
            old.clear();
            old.append(&mut self[block].insts);
            for &value in &old {
                if has_replaced {
                    self.replace_args(value, &replacements);
                }
                let location = self[value].location;
                match visit(&mut Builder::new(self, block, location), value)? {
                    Rewrite::Keep => self[block].insts.push(value),
                    Rewrite::Replace(new) => {
                        if !std::mem::replace(&mut has_replaced, true) {
                            replacements.resize(self.values.len());
                        }
                        replacements[value] = new.into();
                    }
                    Rewrite::Remove => {}
                }
            }
        }
        if has_replaced {
            for position in 1..self.layout.len() {
                let block = self.layout[position];
                for index in 0..self.phis(block).len() {
                    self.replace_args(self[block].insts[index], &replacements);
                }
            }
        }
        Ok(())
    }

    /// Replaces each operand of `value` that has a replacement, following chains of them.
    #[inline]
    pub fn replace_args(&mut self, value: Value, replacements: &SecondaryMap<Value, PackedOption<Value>>) {
        for arg in &mut self[value].args {
            while let Some(new) = replacements[*arg].expand() {
                *arg = new;
            }
        }
    }
}
