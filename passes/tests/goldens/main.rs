//! Each pass on a small function, with the text that it leaves.

mod arithmetic;
mod improve;
mod legal_types;
mod legalize;

use expect_test::Expect;
use ranchero_frontend::{Family, read_functions};
use ranchero_ir::{Access, AddressSpace, AtomicOp, Function, Module, NoMachine, Op, Result, Type};
use ranchero_passes::target::Target;

/// A made-up processor with aligned accesses of up to 16 bytes and atomics that only add.
struct Chip {
    widest_integer: u32,
    has_pairs: bool,
}

const WIDE: Chip = Chip { widest_integer: 64, has_pairs: true };
const NARROW: Chip = Chip { widest_integer: 32, has_pairs: false };

impl Target for Chip {
    fn name(&self) -> &str {
        "the chip"
    }

    fn widest_integer(&self) -> u32 {
        self.widest_integer
    }

    fn is_packed(&self, op: Op, _: Type) -> bool {
        self.has_pairs && matches!(op, Op::BUILD | Op::FADD)
    }

    fn widest_access(&self, access: &Access, _: bool) -> u32 {
        let is_global = access.space == AddressSpace::GLOBAL || access.space == AddressSpace::CONSTANT;
        1 << access.bytes.min(if is_global && access.align >= 4 { 16 } else { access.align }).ilog2()
    }

    fn folds_offset(&self, _: &Access, offset: i64, _: bool) -> bool {
        (0..4096).contains(&offset)
    }

    fn has_atomic(&self, op: Op, ty: Type, access: &Access) -> bool {
        ty == Type::I32 && (op == Op::CMPXCHG || access.atomic_op == AtomicOp::Add)
    }

    fn kernarg_pointer_type(&self) -> Type {
        Type::pointer(AddressSpace::CONSTANT, 64)
    }
}

/// Runs `pass` on the first function of `input`. It may look at the module and at all of its functions.
fn check_in_module(
    family: Family,
    input: &str,
    pass: impl FnOnce(&mut Function, &Module, &[Function]) -> Result<()>,
    expected: Expect,
) {
    let (module, functions) = read_functions(input, Some(family)).unwrap();
    let mut func = functions[0].clone();
    match pass(&mut func, &module, &functions) {
        Ok(()) => {
            ranchero_ir::verify(&func, &NoMachine).unwrap();
            func.remove_dead_code();
            expected.assert_eq(&func.to_string());
        }
        Err(error) => expected.assert_eq(&error.message),
    }
}

fn check(input: &str, pass: impl FnOnce(&mut Function) -> Result<()>, expected: Expect) {
    check_in_module(Family::Gcn, input, |func, _, _| pass(func), expected);
}

fn infallible(pass: impl FnOnce(&mut Function)) -> impl FnOnce(&mut Function) -> Result<()> {
    |func| {
        pass(func);
        Ok(())
    }
}
