//! Checks a call of an intrinsic against its pattern: a letter for each part of the result, `=`, and a letter
//! for each argument. `#` after an argument asks for a constant. A lone `*` leaves the check to the expansion.
//!
//! | letters | types |
//! | --- | --- |
//! | `b c s i l`, `h f` | `i1 i8 i16 i32 i64`, `half float` |
//! | `W H r q R` | `<2 x i16>`, `<2 x half>`, `<4 x i32>`, `<4 x float>`, `<8 x i32>` |
//! | `p P m` | any pointer, a buffer resource, metadata |
//! | `j g x` | any integer, float or other value, or a vector of them |
//! | `n e` | any integer or float that is no vector |
//! | `I F T S` | as `j g x e`, but all four are one type in a call |
//! | `B J E` | that type's shape with `i1` or any integers, and its element |

use super::Call;
use crate::lower::Lowerer;
use crate::syntax::fail;
use crate::types::{Ty, type_name};
use ranchero_ir::{Op, Result, Type};

impl Lowerer<'_> {
    pub(super) fn check_pattern(&self, call: &Call, pattern: &str) -> Result<()> {
        let Some((results, arguments)) = pattern.split_once('=') else { return Ok(()) };
        let name = call.name;
        let letters = || arguments.bytes().enumerate().filter(|&(_, letter)| letter != b'#');
        if letters().count() != call.operands.len() {
            return fail(
                call.at,
                format!("`llvm.{name}` takes {} arguments, not {}", letters().count(), call.operands.len()),
            );
        }
        let result_types = results.bytes().zip(call.results.iter().map(|part| Ty::Value(part.ty)));
        let argument_types = letters().map(|(_, letter)| letter).zip(call.operands.iter().map(|operand| operand.ty));
        let shared = result_types.clone().chain(argument_types).find_map(|(letter, ty)| match ty {
            Ty::Value(ty) if b"IFTS".contains(&letter) => Some(ty),
            _ => None,
        });
        let shared = shared.unwrap_or(Type::VOID);
        if results.len() != call.results.len() || !result_types.clone().all(|(letter, ty)| fits(letter, ty, shared)) {
            let given: Vec<String> = call.results.iter().map(|part| type_name(part.ty)).collect();
            let given = if given.is_empty() { "void".into() } else { given.join(", ") };
            return fail(call.at, format!("`llvm.{name}` does not give `{given}`"));
        }
        let mut args = call.args.iter();
        for ((position, letter), operand) in letters().zip(call.operands) {
            if !fits(letter, operand.ty, shared) {
                return fail(
                    operand.at,
                    format!("`llvm.{name}` does not take `{}` here", self.reader.types.display(operand.ty)),
                );
            }
            let arg = if letter == b'm' { None } else { args.next() };
            if arguments[position + 1..].starts_with('#') && arg.is_some_and(|&arg| self.func[arg].op != Op::CONST) {
                return fail(operand.at, format!("this argument of `llvm.{name}` must be a constant"));
            }
        }
        Ok(())
    }
}

fn fits(letter: u8, ty: Ty, shared: Type) -> bool {
    let Ty::Value(ty) = ty else { return letter == b'm' };
    match letter {
        b'b' => ty == Type::I1,
        b'c' => ty == Type::I8,
        b's' => ty == Type::I16,
        b'i' => ty == Type::I32,
        b'l' => ty == Type::I64,
        b'h' => ty == Type::F16,
        b'f' => ty == Type::F32,
        b'W' => ty == Type::V2I16,
        b'H' => ty == Type::V2F16,
        b'r' => ty == Type::dwords(4),
        b'q' => ty == Type::F32.vector(4),
        b'R' => ty == Type::dwords(8),
        b'p' => ty.is_pointer() && !ty.is_vector(),
        b'P' => ty.is_pointer() && !ty.is_vector() && ty.bits() == 128,
        b'j' => ty.is_int(),
        b'g' => ty.is_float(),
        b'x' => true,
        b'n' => ty.is_int() && !ty.is_vector(),
        b'e' => ty.is_float() && !ty.is_vector(),
        b'I' => ty == shared && ty.is_int(),
        b'F' => ty == shared && ty.is_float(),
        b'T' => ty == shared,
        b'S' => ty == shared && ty.is_float() && !ty.is_vector(),
        b'B' => ty == shared.with_element(Type::I1),
        b'J' => ty.is_int() && ty == shared.with_element(ty),
        b'E' => ty == shared.element(),
        _ => false,
    }
}
