//! The wait states that the last of some instructions needs.

use ranchero_gcn_isa::*;

fn wait_states(processor: &str, text: &str) -> u32 {
    let processor = Processor::from_name(processor).unwrap();
    let (mut hazards, mut needed) = (Hazards::default(), 0);
    for statement in assemble(text, &processor).unwrap().statements {
        let Statement::Inst(inst) = statement else { continue };
        needed = hazards.wait_states_before(&inst, &processor);
        hazards.record(&inst, &processor);
    }
    needed
}

#[test]
fn counts_the_instructions_and_nops_between() {
    let (first, last) = ("v_cmp_eq_u32 vcc, 0, v0", "v_div_fmas_f32 v0, v1, v2, v3");
    assert_eq!(wait_states("gfx900", &format!("{first}\n{last}")), 4);
    assert_eq!(wait_states("gfx900", &format!("{first}\nv_nop\n{last}")), 3);
    assert_eq!(wait_states("gfx900", &format!("{first}\ns_nop 2\n{last}")), 1);
    assert_eq!(wait_states("gfx900", &format!("{first}\ns_nop 3\n{last}")), 0);
}

#[test]
fn each_hazard_belongs_to_its_generations() {
    let scalar_load = "v_readfirstlane_b32 s0, v0\ns_load_dword s2, s[0:1], 0";
    assert_eq!(["tahiti", "gfx700"].map(|name| wait_states(name, scalar_load)), [4, 0]);
    let wide_store = "buffer_store_dwordx4 v[0:3], off, s[0:3], 0\nv_mov_b32 v2, 0";
    assert_eq!(["tahiti", "gfx700"].map(|name| wait_states(name, wide_store)), [0, 1]);
    assert_eq!(wait_states("gfx803", "v_mov_b32 v1, 0\nv_mov_b32 v0, v1 row_shr:1"), 2);
    assert_eq!(wait_states("gfx803", "v_readfirstlane_b32 s4, v0\nbuffer_load_dword v0, off, s[0:3], s4"), 5);
    assert_eq!(wait_states("gfx900", "s_mov_b32 m0, 0\ns_sendmsg 1"), 1);
}

#[test]
fn a_clause_may_not_overwrite_its_inputs_under_xnack() {
    let clause = "global_load_dword v2, v[0:1], off\nglobal_load_dword v0, v[4:5], off";
    assert_eq!(["gfx900", "gfx900:xnack-"].map(|name| wait_states(name, clause)), [1, 0]);
}
