//! Writes addresses that differ only by a constant as one base plus that constant, which memory instructions add for
//! free. The base is the first such address, without its own constant where taking that out costs nothing.

use crate::analysis::linear_form::{Extension, LinearForm, Step, Terms};
use crate::target::Target;
use cranelift_entity::SecondaryMap;
use ranchero_ir::{Access, AddressSpace, Block, Builder, Dominators, Flags, Function, Op, Type, Value};
use rustc_hash::FxHashMap;

/// How deep a constant is looked for.
const DEEPEST: u32 = 8;

/// A value that equals some terms plus `constant`.
#[derive(Clone, Copy)]
struct Base {
    value: Value,
    constant: i64,
    block: Block,
    /// It is an address that is accessed, or lies below one, so adding to it cannot wrap.
    is_in_bounds: bool,
}

#[derive(Default)]
struct Family {
    base: Option<Base>,
    members: u32,
    least: i64,
}

pub fn share_address_bases(func: &mut Function, target: &dyn Target) {
    if func.accesses.is_empty() {
        return;
    }
    let dominators = Dominators::new(func);
    let blocks = dominators.preorder();
    let mut numbers = FxHashMap::<(Type, Terms), usize>::default();
    let (mut families, mut members) = (Vec::<Family>::new(), Vec::new());
    for value in blocks.iter().flat_map(|&block| &func[block].insts).copied() {
        if matches!(func[value].op, Op::LOAD | Op::STORE | Op::ATOMIC | Op::CMPXCHG) {
            let address = func[value].args[0];
            let form = LinearForm::of(func, address);
            let (constant, align) = (form.constant, form.align());
            let number = *numbers.entry((func[address].ty, form.terms)).or_insert(families.len());
            if number == families.len() {
                families.push(Family { least: constant, ..Family::default() });
            }
            let family = &mut families[number];
            (family.members, family.least) = (family.members + 1, family.least.min(constant));
            members.push((value, number, constant, align));
        }
    }
    let rebaser = Rebaser { target, uses: func.use_counts() };
    let mut members = members.into_iter().peekable();
    for block in blocks {
        for value in std::mem::take(&mut func[block].insts) {
            if let Some((_, number, constant, align)) = members.next_if(|member| member.0 == value) {
                let family = &mut families[number];
                family.base.take_if(|base| !dominators.dominates(base.block, block));
                let location = func[value].location;
                func[value].args[0] = rebaser.rebase(&mut Builder::new(func, block, location), value, family, constant);
                family.members -= 1;
                // A target may have a slow way for what is misaligned, and none for what is half aligned.
                let aligned = Access { align, ..*func.access(value) };
                if align > func.access(value).align
                    && target.widest_access(&aligned, func[value].op != Op::LOAD) == aligned.bytes
                {
                    func[value].imm = func.accesses.push(aligned).as_u32().into();
                }
            }
            func[block].insts.push(value);
        }
    }
}

struct Rebaser<'a> {
    target: &'a dyn Target,
    uses: SecondaryMap<Value, u32>,
}

fn plus(b: &mut Builder, base: Base, constant: i64) -> Value {
    let (ty, offset) = (b.func[base.value].ty, constant.wrapping_sub(base.constant));
    if offset == 0 {
        return base.value;
    }
    let flags = if base.is_in_bounds && offset > 0 { Flags::NUW | Flags::INBOUNDS } else { Flags::empty() };
    let offset = b.func.constant(ty, offset as u64);
    b.flagged(Op::ADD, flags, ty, &[base.value, offset])
}

impl Rebaser<'_> {
    fn rebase(&self, b: &mut Builder, value: Value, family: &mut Family, constant: i64) -> Value {
        let (address, access) = (b.func[value].args[0], *b.func.access(value));
        if b.func[address].op == Op::CONST {
            return address;
        }
        let folds = |offset: i64, may_wrap: bool| offset == 0 || self.target.folds_offset(&access, offset, may_wrap);
        if let Some(base) = family.base {
            return plus(b, base, constant);
        }
        let mut base = Base { value: address, constant, block: b.block, is_in_bounds: true };
        let is_shared = family.members > 1;
        let found = self.removable(b.func, address, Extension::None, is_shared, DEEPEST);
        // A flat base must also stay in the window of its address space.
        let keeps_space = access.space != AddressSpace::FLAT || b.func[address].flags.contains(Flags::INBOUNDS);
        let is_in_bounds = found > 0 && keeps_space && only_adds(b.func, address, DEEPEST);
        let to_lowest = family.least.wrapping_sub(constant);
        let serves_all = folds(found.wrapping_add(to_lowest), !is_in_bounds) || !folds(to_lowest, false);
        if found != 0 && folds(found, !is_in_bounds) && serves_all {
            let value = self.without_constant(b, address, Extension::None, b.func[address].ty, is_shared, DEEPEST);
            let value = value.unwrap_or_else(|| b.func.constant(b.func[address].ty, 0));
            base = Base { value, constant: constant.wrapping_sub(found), is_in_bounds, ..base };
        }
        family.base = Some(base);
        plus(b, base, constant)
    }

    /// The constant that [`Self::without_constant`] takes out of the value.
    fn removable(&self, func: &Function, value: Value, extension: Extension, is_shared: bool, depth: u32) -> i64 {
        let (step, inner) = extension.step(func, value);
        let within = |part: Value| self.removable(func, part, inner, is_shared, depth - 1);
        let is_constant = |part: Value| func[part].op == Op::CONST;
        // Other users keep the old instruction alive, so a copy of it must serve several accesses to pay.
        let may_copy = is_shared || self.uses[value] <= 1;
        match step {
            Step::Constant(constant) => constant,
            _ if depth == 0 => 0,
            Step::Sum(left, right, sign) => {
                let is_free = is_constant(right) || is_constant(left) && sign == 1;
                match is_free || may_copy && inner == Extension::None && sign == 1 {
                    true => within(left).wrapping_add(within(right).wrapping_mul(sign)),
                    false => 0,
                }
            }
            Step::Scaled(part, factor) if may_copy => within(part).wrapping_mul(factor),
            Step::Extended(part) if may_copy => within(part),
            _ => 0,
        }
    }

    /// The value, extended to `ty`, less its removable constant. `None` is zero.
    fn without_constant(
        &self,
        b: &mut Builder,
        value: Value,
        extension: Extension,
        ty: Type,
        is_shared: bool,
        depth: u32,
    ) -> Option<Value> {
        let (step, inner) = extension.step(b.func, value);
        let has_constant = self.removable(b.func, value, extension, is_shared, depth) != 0;
        let mut within = |part: Value| self.without_constant(b, part, inner, ty, is_shared, depth - 1);
        match step {
            Step::Constant(_) => None,
            Step::Sum(left, right, _) if has_constant => match (within(left), within(right)) {
                (Some(left), Some(right)) => Some(b.binary(Op::ADD, left, right)),
                (left, right) => left.or(right),
            },
            Step::Scaled(part, factor) if has_constant => {
                let part = within(part)?;
                Some(b.binary_constant(Op::MUL, part, factor as u64))
            }
            Step::Extended(part) if has_constant => within(part),
            _ => Some(b.resize(value, ty, extension.op())),
        }
    }
}

/// Whether the value is at least as great as each of its parts that holds a constant, so that taking the constants out
/// leaves an address that does not wrap either.
fn only_adds(func: &Function, value: Value, depth: u32) -> bool {
    let is_unsigned = func[value].flags.intersects(Flags::NUW | Flags::DISJOINT);
    match Extension::None.step(func, value).0 {
        _ if depth == 0 => true,
        Step::Constant(constant) => constant >= 0,
        Step::Sum(left, right, sign) if is_unsigned && sign == 1 => {
            only_adds(func, left, depth - 1) && only_adds(func, right, depth - 1)
        }
        Step::Scaled(part, _) if is_unsigned => only_adds(func, part, depth - 1),
        _ => LinearForm::of(func, value).constant == 0,
    }
}
