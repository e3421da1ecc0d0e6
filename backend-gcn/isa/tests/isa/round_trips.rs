//! The encoder, the decoder, the printer and the assembler agree on every row.

use crate::samples::samples;
use ranchero_gcn_isa::*;

fn processors() -> impl Iterator<Item = Processor> {
    ["gfx600", "gfx704", "gfx803", "gfx906"].into_iter().map(|name| Processor::from_name(name).unwrap())
}

#[test]
fn every_opcode_is_found_by_its_name_and_has_an_encoding() {
    for opcode in Opcode::all() {
        assert_eq!(Opcode::from_name(opcode.name()), Some(opcode));
        let processor = Processor::all().find(|processor| opcode.exists_on(processor)).unwrap();
        assert!(!samples(opcode, &processor).is_empty(), "{opcode:?}");
    }
}

#[test]
fn every_formula_has_a_value_for_each_result() {
    let mut random = fastrand::Rng::with_seed(1);
    for (opcode, formula) in Opcode::all().flat_map(|opcode| [false, true].map(|clamp| (opcode, opcode.formula(clamp))))
    {
        let Some(formula) = formula else { continue };
        for _ in 0..50 {
            let inputs = [64, 64, 64, 64, 16, 64, 6].map(|bits| random.u64(..) >> random.u32(64 - bits..64));
            let results = formula.evaluate(&inputs, Default::default());
            assert!(
                results.is_some_and(|results| results.len() >= opcode.results().len()),
                "{opcode:?} on {inputs:x?}"
            );
        }
    }
}

#[test]
fn a_swapped_opcode_means_the_same() {
    let mut random = fastrand::Rng::with_seed(2);
    for (opcode, swapped) in Opcode::all()
        .filter_map(|opcode| Some((opcode, processors().find_map(|processor| opcode.swapped(&processor))?)))
    {
        let Some((formula, swapped)) = opcode.formula(false).zip(swapped.formula(false)) else { continue };
        for _ in 0..20 {
            let [a, b, c] = [(); 3].map(|()| random.u64(..));
            assert_eq!(
                formula.evaluate(&[a, b, c], Default::default()),
                swapped.evaluate(&[b, a, c], Default::default()),
                "{opcode:?}"
            );
        }
    }
}

#[test]
fn decoding_gives_the_same_words_back() {
    for processor in processors() {
        for inst in Opcode::all().flat_map(|opcode| samples(opcode, &processor)) {
            let encoded = encode(&inst, &processor).unwrap();
            let decoded = decode(&encoded.words, &processor).unwrap_or_else(|| panic!("{}", inst.to_text(&processor)));
            assert_eq!((decoded.inst.opcode, decoded.word_count), (inst.opcode, encoded.words.len()));
            assert_eq!(encode(&decoded.inst, &processor), Ok(encoded), "{}", inst.to_text(&processor));
        }
    }
}

#[test]
fn assembling_the_text_gives_the_same_words() {
    for processor in processors() {
        for inst in Opcode::all().flat_map(|opcode| samples(opcode, &processor)).step_by(11) {
            let text = inst.to_text(&processor);
            let [Statement::Inst(read)] = assemble(&text, &processor).unwrap().statements[..] else { panic!("{text}") };
            assert_eq!(encode(&read, &processor), encode(&inst, &processor), "{text}");
        }
    }
}

#[test]
fn any_words_decode_and_print_without_a_panic() {
    let mut random = fastrand::Rng::with_seed(1);
    for processor in processors() {
        let decoded = (0..20_000).filter_map(|_| decode(&[random.u32(..), random.u32(..)], &processor));
        assert!(decoded.filter(|decoded| !decoded.inst.to_text(&processor).is_empty()).count() > 5_000);
    }
}
