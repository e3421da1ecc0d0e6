//! Turns a choice between the two operands of an integer comparison into their minimum or maximum, as unoptimised
//! code and LLVM before 15 write those. It runs while vectors and narrow integers are whole, so that they keep their
//! own instructions.

use ranchero_ir::{Function, Inst, Op};

pub fn find_extremes(func: &mut Function) {
    for value in func.values.keys() {
        let (Op::SELECT, &[condition, first, second]) = (func[value].op, &func[value].args[..]) else { continue };
        let (ty, comparison) = (func[value].ty, &func[condition]);
        let [least, greatest] = match comparison.op {
            _ if !ty.is_int() || ty.element_bits() == 1 => continue,
            Op::ULT | Op::ULE => [Op::UMIN, Op::UMAX],
            Op::SLT | Op::SLE => [Op::SMIN, Op::SMAX],
            _ => continue,
        };
        let op = match comparison.args[..] {
            [lower, upper] if [lower, upper] == [first, second] => least,
            [lower, upper] if [upper, lower] == [first, second] => greatest,
            _ => continue,
        };
        let operands = if func[first].op == Op::CONST { [second, first] } else { [first, second] };
        func[value] = Inst::new(op, ty, &operands, func[value].location);
    }
}
