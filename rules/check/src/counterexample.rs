//! Writes out the inputs on which a rule fails, with both results.

use crate::claim::Claim;
use crate::claim::bits::Bits;
use crate::instance::Instance;
use crate::sample::Values;
use crate::term::{class, fraction_bits};
use crate::text::Variant;
use ranchero_ir::{Type, meaning, sign_extend};

fn scalar(ty: Type, bits: u64) -> String {
    let hex = format!("{bits:#0digits$x}", digits = 2 + ty.bits().div_ceil(4) as usize);
    if ty.is_float() {
        let value = meaning::to_f64(ty, bits);
        let is_signalling = value.is_nan() && bits >> (fraction_bits(ty) - 1) & u64::from(class::SIGNALLING) == 0;
        let shown = if ty == Type::F64 { format!("{value:?}") } else { format!("{:?}", value as f32) };
        return format!("{}{shown} ({hex})", if is_signalling { "signalling " } else { "" });
    }
    match sign_extend(bits, ty.bits()) {
        _ if ty == Type::I1 => (bits != 0).to_string(),
        small @ 0..=64 => small.to_string(),
        small @ -65536..=65536 => format!("{small} ({hex})"),
        _ => hex,
    }
}

fn show(value: &Bits, values: &Values) -> String {
    let lanes = value.lanes.iter().map(|lane| match values[lane.is_poison.index()] {
        0 => scalar(value.ty.element(), values[lane.bits.index()] as u64),
        _ => "poison".to_owned(),
    });
    let text = lanes.collect::<Vec<_>>().join(", ");
    if value.ty.is_vector() { format!("<{text}>") } else { text }
}

/// The headline, and a line for each fact.
pub fn describe(variant: &Variant, instance: &Instance, claim: &Claim, values: &Values) -> (String, Vec<String>) {
    let mut lines = Vec::new();
    for (name, slot) in &variant.legend.names[usize::from(variant.legend.names.len() > 1)..] {
        let input = claim.inputs.iter().find(|(id, _)| instance.slot(0, *slot) == *id);
        lines.extend(input.map(|(_, value)| format!("{name}: {} = {}", value.ty, show(value, values))));
    }
    let flags = claim
        .flags
        .iter()
        .filter(|((id, _), has)| *id == 0 && values[has.index()] != 0)
        .flat_map(|((_, flag), _)| flag.iter_names());
    let flags: Vec<String> = flags.map(|(name, _)| name.to_lowercase()).collect();
    lines.extend((!flags.is_empty()).then(|| format!("the root has the flags {}", flags.join(" "))));
    let has_floats = instance.values.iter().any(|value| value.ty.is_float());
    let modes = [(claim.terms.mode.flush_f32, "f32"), (claim.terms.mode.flush_f16_f64, "f16 and f64")];
    lines.extend(
        modes.iter().filter(|mode| mode.0 && has_floats).map(|mode| format!("{} denormals are flushed", mode.1)),
    );
    lines.push(format!("the pattern gives {}", show(&claim.pattern, values)));
    lines.push(format!("the result gives  {}", show(&claim.result, values)));
    let headline = match values[claim.is_wrong.index()] {
        0 => "only refines its pattern, so it needs `=>` in place of `=`",
        _ => "is wrong",
    };
    (headline.to_owned(), lines)
}
