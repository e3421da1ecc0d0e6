//! Loads, stores, atomics and fences.

use super::{Lowerer, Parts, wrong_count};
use crate::syntax::{Atom, Attribute, Opcode, Operand, Span, Statement, fail};
use crate::types::{Shape, Ty};
use ranchero_ir::{Access, AccessFlags, AddressSpace, AtomicOp, Flags, Op, Ordering, Result, Scope, Type, Value};
use smallvec::{SmallVec, smallvec};

/// The words of an instruction that are not simply a field of its access.
#[derive(Default)]
struct Words {
    is_atomic: bool,
    has_alignment: bool,
    has_operation: bool,
    orderings: SmallVec<[Ordering; 2]>,
}

impl Lowerer<'_> {
    pub(super) fn load(&mut self, statement: &Statement, pointer: &Operand) -> Result<(Ty, Parts)> {
        let (address, access) = self.addressed_access(statement, pointer, statement.ty)?;
        if let Ty::Value(ty) = statement.ty {
            return Ok((statement.ty, smallvec![self.access_memory(Op::LOAD, ty, &[address], access)]));
        }
        let mut values = Parts::new();
        for part in self.reader.types.parts(statement.ty, statement.at)? {
            let address = self.add_constant(address, part.offset.into(), Flags::INBOUNDS);
            values.push(self.access_memory(Op::LOAD, part.ty, &[address], access.part(part.offset, part.ty.bytes())));
        }
        Ok((statement.ty, values))
    }

    pub(super) fn store(&mut self, statement: &Statement, operands: &[Operand]) -> Result<()> {
        let [stored, pointer] = operands else { return wrong_count(statement, operands) };
        let (address, access) = self.addressed_access(statement, pointer, stored.ty)?;
        if let Ty::Value(_) = stored.ty {
            let value = self.value(stored)?;
            self.access_memory(Op::STORE, Type::VOID, &[address, value], access);
            return Ok(());
        }
        for (part, value) in self.reader.types.parts(stored.ty, stored.at)?.into_iter().zip(self.parts_of(stored)?) {
            let address = self.add_constant(address, part.offset.into(), Flags::INBOUNDS);
            self.access_memory(Op::STORE, Type::VOID, &[address, value], access.part(part.offset, part.ty.bytes()));
        }
        Ok(())
    }

    pub(super) fn atomic(&mut self, statement: &Statement, pointer: &Operand, operand: &Operand) -> Result<Value> {
        use AtomicOp::*;
        let (address, access) = self.addressed_access(statement, pointer, operand.ty)?;
        let ty = match access.atomic_op {
            Exchange => self.typed(operand, |ty| !ty.is_vector(), "a scalar")?,
            FAdd | FSub | FMax | FMin | FMaximum | FMinimum => self.typed(operand, Type::is_float, "a float")?,
            _ => self.typed(operand, |ty| ty.is_int() && !ty.is_vector(), "an integer")?,
        };
        let value = self.value(operand)?;
        Ok(self.access_memory(Op::ATOMIC, ty, &[address, value], access))
    }

    pub(super) fn compare_exchange(&mut self, statement: &Statement, operands: &[Operand]) -> Result<(Ty, Parts)> {
        let [pointer, expected, new] = operands else { return wrong_count(statement, operands) };
        let ty = self.typed(expected, |ty| !ty.is_float() && !ty.is_vector(), "an integer or a pointer")?;
        self.reader.expect_type(new, expected.ty)?;
        let (address, access) = self.addressed_access(statement, pointer, expected.ty)?;
        let (expected, new) = (self.value(expected)?, self.value(new)?);
        let old = self.access_memory(Op::CMPXCHG, ty, &[address, expected, new], access);
        let has_stored = self.build().compare(Op::EQ, old, expected);
        let pair = self.reader.types.find(&Shape::pair_with_flag(ty)).expect("the parser makes this type");
        Ok((pair, smallvec![old, has_stored]))
    }

    /// The access's space is the one that the fence orders; flat for all.
    pub(super) fn fence(&mut self, statement: &Statement) -> Result<()> {
        let space = self.attachment(statement, "mmra").and_then(|node| self.fenced_space(node));
        let access = self.access(statement, Access::new(space.unwrap_or(AddressSpace::FLAT), 0, 1))?;
        self.build().memory(Op::FENCE, Type::VOID, &[], access);
        Ok(())
    }

    /// The node is a tag, which is two strings, or a list of tags.
    fn fenced_space(&self, node: u32) -> Option<AddressSpace> {
        let source = self.source;
        let tags = std::iter::once(Atom::Node(node)).chain(source.items(Atom::Node(node)).iter().map(|item| item.atom));
        let mut spaces = tags.filter_map(|tag| match source.items(tag) {
            [key, space] if matches!(&*source.string(key.atom)?, "amdgpu-synchronize-as" | "amdgpu-as") => {
                source.string(space.atom)
            }
            _ => None,
        });
        match (&*spaces.next()?, spaces.next()) {
            ("local", None) => Some(AddressSpace::LOCAL),
            ("global", None) => Some(AddressSpace::GLOBAL),
            _ => None,
        }
    }

    #[inline]
    pub(super) fn access_memory(&mut self, op: Op, ty: Type, args: &[Value], access: Access) -> Value {
        self.build().memory(op, ty, args, access)
    }

    #[inline]
    fn addressed_access(&mut self, statement: &Statement, pointer: &Operand, ty: Ty) -> Result<(Value, Access)> {
        let space = self.typed(pointer, |ty| ty.is_pointer() && !ty.is_vector(), "a pointer")?.address_space();
        let layout = self.reader.types.sized(ty, statement.at)?;
        let bytes = if let Ty::Value(ty) = ty { ty.bytes() } else { layout.size as u32 };
        let access = self.access(statement, Access::new(space, bytes, layout.align))?;
        if access.ordering != Ordering::NotAtomic {
            if !matches!(ty, Ty::Value(ty) if ty.bits() >= 8 && ty.bits().is_power_of_two()) {
                return fail(statement.at, "an atomic operation needs a type of 1, 2, 4 or 8 bytes");
            }
            if access.align < bytes || bytes > 8 {
                return fail(
                    statement.at,
                    "atomic operations of more than 8 bytes, or below their size's alignment, are not supported",
                );
            }
        }
        if statement.opcode != Opcode::Load && matches!(space, AddressSpace::CONSTANT | AddressSpace::CONSTANT_32BIT) {
            return fail(pointer.at, "constant memory cannot be written");
        }
        Ok((self.value(pointer)?, access))
    }

    /// Applies the instruction's words and suffixes.
    #[inline]
    fn access(&mut self, statement: &Statement, mut access: Access) -> Result<Access> {
        let mut words = Words::default();
        let is_load = statement.opcode == Opcode::Load;
        for &attribute in self.reader.syntax.attributes(statement.attributes) {
            match attribute {
                Attribute::Align(align) => (access.align, words.has_alignment) = (align, true),
                Attribute::Word(word) => self.apply_word(statement.opcode, word, &mut access, &mut words)?,
                Attribute::Attachment(name, node) => match (name.text(self.reader.text), node) {
                    ("tbaa", Some(tag)) => access.types = self.type_bit(tag),
                    ("alias.scope", Some(list)) => access.scopes = self.scope_bits(list, false),
                    ("noalias", Some(list)) => access.excluded_scopes = self.scope_bits(list, true),
                    ("nontemporal", _) => access.flags |= AccessFlags::NONTEMPORAL,
                    ("invariant.load", _) if is_load => access.flags |= AccessFlags::INVARIANT,
                    ("amdgpu.noclobber", _) if is_load => access.flags |= AccessFlags::UNCLOBBERED,
                    _ => {}
                },
                _ => {}
            }
        }
        access.ordering = ordering(statement, &words)?;
        if access.ordering == Ordering::NotAtomic && access.scope != Scope::System {
            return fail(statement.at, "only an atomic operation has a `syncscope`");
        }
        Ok(access)
    }

    fn apply_word(&self, opcode: Opcode, span: Span, access: &mut Access, words: &mut Words) -> Result<()> {
        let word = span.text(self.reader.text);
        match word {
            "volatile" if opcode != Opcode::Fence => access.flags |= AccessFlags::VOLATILE,
            "atomic" if matches!(opcode, Opcode::Load | Opcode::Store) => words.is_atomic = true,
            "weak" if opcode == Opcode::CompareExchange => {}
            "unordered" => words.orderings.push(Ordering::Unordered),
            "monotonic" => words.orderings.push(Ordering::Monotonic),
            "acquire" => words.orderings.push(Ordering::Acquire),
            "release" => words.orderings.push(Ordering::Release),
            "acq_rel" => words.orderings.push(Ordering::AcquireRelease),
            "seq_cst" => words.orderings.push(Ordering::SequentiallyConsistent),
            _ if word.starts_with("syncscope") => {
                let quoted = span
                    .name_and_arguments(self.reader.text)
                    .1
                    .and_then(|it| it.trim().strip_prefix('"')?.strip_suffix('"'));
                let name = quoted.unwrap_or("?");
                let scope = name.strip_suffix("one-as").inspect(|_| access.flags |= AccessFlags::ONE_ADDRESS_SPACE);
                access.scope = match scope.unwrap_or(name).trim_end_matches('-') {
                    "" => Scope::System,
                    "agent" | "cluster" => Scope::Agent,
                    "workgroup" => Scope::Workgroup,
                    "wavefront" => Scope::Wavefront,
                    "singlethread" => Scope::SingleThread,
                    _ => return fail(span.start, format!("AMD GPUs have no synchronisation scope \"{name}\"")),
                };
            }
            _ => match AtomicOp::from_name(word).filter(|_| opcode == Opcode::Atomic && !words.has_operation) {
                Some(op) => (access.atomic_op, words.has_operation) = (op, true),
                None => return fail(span.start, format!("`{word}` is not expected here")),
            },
        }
        Ok(())
    }
}

#[inline]
fn ordering(statement: &Statement, words: &Words) -> Result<Ordering> {
    use Ordering::*;
    let is_atomic = words.is_atomic && words.has_alignment;
    let problem = match (statement.opcode, &words.orderings[..]) {
        (Opcode::Load | Opcode::Store, []) if !words.is_atomic => return Ok(NotAtomic),
        (Opcode::Load, &[one @ (Unordered | Monotonic | Acquire | SequentiallyConsistent)])
        | (Opcode::Store, &[one @ (Unordered | Monotonic | Release | SequentiallyConsistent)])
            if is_atomic =>
        {
            return Ok(one);
        }
        (Opcode::Fence, &[one]) if one.acquires() || one.releases() => return Ok(one),
        (Opcode::Atomic, &[one]) if one != Unordered && words.has_operation => return Ok(one),
        (Opcode::CompareExchange, &[success, failure @ (Monotonic | Acquire | SequentiallyConsistent)])
            if success != Unordered =>
        {
            return Ok(match (success, failure) {
                (Monotonic, _) | (_, SequentiallyConsistent) => failure,
                (Release, Acquire) => AcquireRelease,
                _ => success,
            });
        }
        (Opcode::Load, _) => {
            "an atomic load needs `atomic`, an alignment, and an ordering other than `release` or `acq_rel`"
        }
        (Opcode::Store, _) => {
            "an atomic store needs `atomic`, an alignment, and an ordering other than `acquire` or `acq_rel`"
        }
        (Opcode::Fence, _) => "a fence needs one of `acquire`, `release`, `acq_rel` and `seq_cst`",
        (Opcode::Atomic, _) => "`atomicrmw` needs an operation, and one ordering other than `unordered`",
        _ => "`cmpxchg` needs two orderings other than `unordered`, and the second cannot be `release` or `acq_rel`",
    };
    fail(statement.at, problem)
}
