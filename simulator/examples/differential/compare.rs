//! Whether two outcomes agree. Contraction and approximations let floats differ a little.

use crate::inputs::Inputs;
use ranchero_ir::Type;
use ranchero_ir::meaning::to_f64;
use ranchero_simulator::{Element, Outcome, looks_undefined};

fn are_close(ty: Type, a: u64, b: u64) -> bool {
    let tolerance = match ty {
        Type::F16 | Type::BF16 => 3e-2,
        Type::F32 => 2e-4,
        _ => 1e-6,
    };
    let lanes = |bits: u64| {
        (0..if ty.bits() == 16 { 2 } else { 1 }).map(move |lane| to_f64(ty, bits >> (16 * lane) & ty.mask()))
    };
    // A small integer looks like a denormal, and must not pass for one.
    let is_plain = |value: f64| value == 0.0 || value.abs() > 1e-30;
    lanes(a).zip(lanes(b)).all(|(a, b)| {
        a == b
            || (a.is_nan() && b.is_nan())
            || (is_plain(a) && is_plain(b) && (a - b).abs() <= tolerance * a.abs().max(b.abs()).clamp(1.0, f64::MAX))
    })
}

/// Compares dwords, of which a pair may be an `f64`. True if they are equal, and false if they are only close.
fn words(name: &str, theirs: &[u32], ours: &[u32], floats: &[Type]) -> Result<bool, String> {
    let pair = |words: &[u32], index: usize| {
        words.get(index & !1..=index | 1).map_or(0, |pair| u64::from(pair[0]) | u64::from(pair[1]) << 32)
    };
    let is_close = |index: usize, ty: Type| match ty {
        Type::F64 => are_close(ty, pair(theirs, index), pair(ours, index)),
        _ => are_close(ty, theirs[index].into(), ours[index].into()),
    };
    let mut far = (0..theirs.len()).filter(|&index| {
        theirs[index] != ours[index] && !looks_undefined(theirs[index]) && !floats.iter().any(|&ty| is_close(index, ty))
    });
    let Some(index) = far.next() else { return Ok(theirs == ours) };
    let describe = |bits: u32| format!("{bits:#x} ({:?})", f32::from_bits(bits));
    Err(format!(
        "{name}, dword {index} and {} more: llc {}, ours {}",
        far.count(),
        describe(theirs[index]),
        describe(ours[index])
    ))
}

pub fn outcomes(theirs: &Outcome, ours: &Outcome, inputs: &Inputs) -> Result<bool, String> {
    if let Some(fault) = &ours.error {
        return Err(format!("ours faults: {fault}"));
    }
    let mut is_exact = true;
    for ((index, theirs), (_, ours)) in theirs.buffers.iter().zip(&ours.buffers).filter(|(theirs, ours)| theirs != ours)
    {
        let dwords = |bytes: &[u8]| Element::U32.split(bytes).map(|bits| bits as u32).collect::<Vec<_>>();
        is_exact &= words(&format!("argument {index}"), &dwords(theirs), &dwords(ours), &inputs.float_types)?;
    }
    // The registers of each lane lie side by side, so that an `f64` is a pair.
    let lanes = |outcome: &Outcome| {
        let mut exports: Vec<_> =
            outcome.exports.iter().filter(|export| export.lanes.iter().any(Option::is_some)).collect();
        exports.sort_by_key(|export| export.name.split('.').next().filter(|_| export.name.contains('.')));
        let names: Vec<_> = exports
            .iter()
            .map(|export| (export.name.clone(), export.lanes.iter().map(Option::is_some).collect::<Vec<_>>()))
            .collect();
        let mask =
            |name: &str| inputs.result_masks.iter().find(|entry| entry.0 == name).map_or(u32::MAX, |entry| entry.1);
        let lane = |lane: usize| {
            exports.iter().map(|export| export.lanes[lane].unwrap_or(0) & mask(&export.name)).collect::<Vec<_>>()
        };
        (names, (0..64).map(lane).collect::<Vec<_>>())
    };
    let ((their_names, theirs), (our_names, ours)) = (lanes(theirs), lanes(ours));
    if their_names != our_names {
        return Err("the exports differ in their targets or their lanes".into());
    }
    for (lane, (theirs, ours)) in theirs.iter().zip(&ours).enumerate() {
        is_exact &= words(&format!("the results of lane {lane}"), theirs, ours, &inputs.float_types)?;
    }
    Ok(is_exact)
}
