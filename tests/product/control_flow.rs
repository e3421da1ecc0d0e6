//! Divergent control flow: what it costs, and that each lane gets what it would get alone.

use crate::harness::{GCN, assembly, check_run, options};
use expect_test::expect;
use std::fmt::Write;

pub const LANES: u32 = 80;

/// Runs a kernel whose `body` makes `%result` from `%id` and `%n`, which is 5, and falls out of its last block.
#[track_caller]
pub fn check_lanes(processors: &[&str], prelude: &str, body: &str, expected: impl Fn(u32) -> u32) {
    let ir = format!(
        "{prelude}
        define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %n) {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          {body}
          %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
          store i32 %result, ptr addrspace(1) %place
          ret void
        }}"
    );
    let values: Vec<u32> = (0..LANES).map(expected).collect();
    let arguments =
        format!(r#"{{"buffer": "u32", "count": {LANES}, "expect": {values:?}}}, {{"value": "i32", "data": [5]}}"#);
    check_run(processors, &ir, LANES, &arguments);
}

#[test]
fn a_uniform_value_diverges_after_a_divergent_loop() {
    let body = "br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %loop]
          %next = add i32 %i, %n
          %bit = and i32 %next, 1
          %odd = icmp ne i32 %bit, 0
          %more = icmp ult i32 %next, %id
          br i1 %more, label %loop, label %end
        end:
          %twice = shl i32 %next, 1
          %result = select i1 %odd, i32 %twice, i32 %i";
    check_lanes(GCN, "", body, |id| {
        let next = id.div_ceil(5).max(1) * 5;
        if next % 2 == 1 { 2 * next } else { next - 5 }
    });
}

#[test]
fn phis_that_swap_read_the_old_values() {
    let body = "br label %loop
        loop:
          %a = phi i32 [%id, %entry], [%b, %loop]
          %b = phi i32 [100, %entry], [%a, %loop]
          %i = phi i32 [0, %entry], [%next, %loop]
          %next = add i32 %i, 1
          %more = icmp ult i32 %i, %id
          br i1 %more, label %loop, label %end
        end:
          %result = sub i32 %a, %b";
    check_lanes(GCN, "", body, |id| if id % 2 == 0 { id.wrapping_sub(100) } else { 100 - id });
}

#[test]
fn a_scalar_load_is_skipped_when_no_lane_wants_it() {
    let body = "%never = icmp ugt i32 %id, 1000
          br i1 %never, label %load, label %end
        load:
          %address = inttoptr i32 %n to ptr addrspace(4)
          %v = load i32, ptr addrspace(4) %address
          br label %end
        end:
          %result = phi i32 [%v, %load], [%id, %entry]";
    check_lanes(GCN, "", body, |id| id);
}

/// The variables of a random program: one divergent, one uniform until lanes part, a boolean, and a step count.
#[derive(Clone, Copy, Default)]
struct State {
    x: u32,
    u: u32,
    flag: bool,
    steps: u32,
}

struct RandomBlock {
    /// Which of `x`, `u` and the flag is tested, and which bit.
    test: (u32, u32),
    /// The flag stays, becomes a constant, or takes a bit of `x` or `u`.
    flag_update: u32,
    successors: [usize; 2],
}

const MOST_STEPS: u32 = 40;

fn random_blocks(seed: u32) -> Vec<RandomBlock> {
    let mut state = seed.wrapping_mul(0x9e37_79b9) | 1;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        (state >> 12) as usize % bound
    };
    let count = 3 + below(10);
    let block = |index: usize| {
        let near = (index + 1 + below(2)).min(count);
        let far = if below(4) == 0 { index.saturating_sub(below(4)) } else { (index + 1 + below(5)).min(count) };
        RandomBlock { test: (below(3) as u32, below(6) as u32), flag_update: below(7) as u32, successors: [far, near] }
    };
    (0..count).map(block).collect()
}

fn evaluate(blocks: &[RandomBlock], id: u32) -> u32 {
    let (mut state, mut index) = (State { x: id, u: 5, ..State::default() }, 0);
    while let Some(block) = blocks.get(index) {
        state.x = state.x.wrapping_mul(3).wrapping_add(state.u) ^ state.x >> 3;
        state.u = state.u.wrapping_mul(5).wrapping_add(index as u32);
        state.steps += 1;
        let tests = [state.x >> block.test.1 & 1 != 0, state.u >> block.test.1 & 1 != 0, state.flag];
        state.flag = [false, true, state.x & 64 != 0, state.u & 64 != 0]
            .get(block.flag_update as usize)
            .copied()
            .unwrap_or(state.flag);
        let is_taken = tests[block.test.0 as usize] && (block.successors[0] > index || state.steps < MOST_STEPS);
        index = block.successors[usize::from(!is_taken)];
    }
    state.x ^ state.u ^ u32::from(state.flag)
}

fn program_text(blocks: &[RandomBlock]) -> String {
    let mut text = String::new();
    for (name, ty, start) in [("x", "i32", "%id"), ("u", "i32", "%n"), ("flag", "i1", "false"), ("steps", "i32", "0")] {
        writeln!(text, "%{name} = alloca {ty}, addrspace(5)\nstore {ty} {start}, ptr addrspace(5) %{name}").unwrap();
    }
    text += "br label %b0\n";
    for (i, block) in blocks.iter().enumerate() {
        let flag = ["false", "true", "%xf@", "%uf@"].get(block.flag_update as usize).unwrap_or(&"%f@");
        let test = ["%xt@", "%ut@", "%f@"][block.test.0 as usize];
        let ([taken, other], bit) = (block.successors, 1 << block.test.1);
        let guard = if taken > i { "true" } else { "%early@" };
        let code = format!(
            "b@:
            %x0.@ = load i32, ptr addrspace(5) %x\n%u0.@ = load i32, ptr addrspace(5) %u
            %f@ = load i1, ptr addrspace(5) %flag\n%s0.@ = load i32, ptr addrspace(5) %steps
            %x1.@ = mul i32 %x0.@, 3\n%x2.@ = add i32 %x1.@, %u0.@\n%x3.@ = lshr i32 %x0.@, 3\n%x@ = xor i32 %x2.@, %x3.@
            %u1.@ = mul i32 %u0.@, 5\n%u@ = add i32 %u1.@, @\n%s@ = add i32 %s0.@, 1
            %xb@ = and i32 %x@, {bit}\n%xt@ = icmp ne i32 %xb@, 0\n%ub@ = and i32 %u@, {bit}\n%ut@ = icmp ne i32 %ub@, 0
            %xc@ = and i32 %x@, 64\n%xf@ = icmp ne i32 %xc@, 0\n%uc@ = and i32 %u@, 64\n%uf@ = icmp ne i32 %uc@, 0
            store i32 %x@, ptr addrspace(5) %x\nstore i32 %u@, ptr addrspace(5) %u
            store i1 {flag}, ptr addrspace(5) %flag\nstore i32 %s@, ptr addrspace(5) %steps
            %early@ = icmp ult i32 %s@, {MOST_STEPS}\n%go@ = and i1 {test}, {guard}
            br i1 %go@, label %b{taken}, label %b{other}\n"
        );
        text += &code.replace('@', &i.to_string());
    }
    text + &format!(
        "b{}:\n%x.end = load i32, ptr addrspace(5) %x\n%u.end = load i32, ptr addrspace(5) %u
        %f.end = load i1, ptr addrspace(5) %flag\n%f.wide = zext i1 %f.end to i32
        %both = xor i32 %x.end, %u.end\n%result = xor i32 %both, %f.wide",
        blocks.len()
    )
}

#[test]
fn random_graphs_of_uniform_and_divergent_branches() {
    let count = std::env::var("RANCHERO_GRAPHS").map_or(60, |count| count.parse().unwrap());
    for seed in 0..count {
        let blocks = random_blocks(seed);
        let processor = GCN[seed as usize % GCN.len()];
        check_lanes(&[processor], "", &program_text(&blocks), |id| evaluate(&blocks, id));
    }
}

#[test]
fn a_large_tangle_gets_one_header() {
    const COUNT: usize = 48;
    let block = |index: usize| {
        let far = if index == 0 { COUNT / 2 } else { 1 + (index * 29 + 7) % (COUNT - 1) };
        let far = if far == index + 1 { 1 } else { far };
        RandomBlock { test: (0, index as u32 % 6), flag_update: 2, successors: [far, index + 1] }
    };
    let blocks: Vec<_> = (0..COUNT).map(block).collect();
    check_lanes(&["gfx900"], "", &program_text(&blocks), |id| evaluate(&blocks, id));
}

#[test]
fn an_invariant_of_a_divergent_loop_stays_uniform_after_it() {
    let table = "@table = addrspace(4) constant [16 x i32] [i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8,
        i32 1, i32 2, i32 3, i32 4, i32 5, i32 6, i32 7, i32 8], align 32";
    let body = "br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %loop]
          %low = and i32 %i, 7
          %entry.address = getelementptr i32, ptr addrspace(4) @table, i32 %low
          %step = load i32, ptr addrspace(4) %entry.address
          %next = add i32 %i, %step
          %more = icmp ult i32 %next, %id
          br i1 %more, label %loop, label %end
        end:
          %skew = sub i32 %n, 4
          %row = getelementptr <8 x i32>, ptr addrspace(4) @table, i32 %skew
          %all = load <8 x i32>, ptr addrspace(4) %row, align 32
          %sum = call i32 @llvm.vector.reduce.add(<8 x i32> %all)
          %result = add i32 %sum, %next";
    check_lanes(GCN, table, body, |id| {
        let steps = std::iter::successors(Some(1), |i| Some(i + i % 8 + 1));
        36 + steps.take(80).find(|&next| next >= id).unwrap()
    });
}

#[test]
fn a_pixel_shader_leaves_whole_quad_mode_and_kills_for_good() {
    let ir = "define amdgpu_ps float @f(<8 x i32> inreg %image, <4 x i32> inreg %sampler, float %x, float %y) {
        entry:
          %c = fcmp olt float %x, 1.0
          br i1 %c, label %then, label %end
        then:
          %alive = fcmp olt float %y, 2.0
          call void @llvm.amdgcn.kill(i1 %alive)
          %t = call float @llvm.amdgcn.image.sample.1d.f32.f32(i32 1, float %x, <8 x i32> %image, <4 x i32> %sampler, i1 false, i32 0, i32 0)
          %s = call float @llvm.amdgcn.strict.wqm.f32(float %t)
          br label %end
        end:
          %r = phi float [%s, %then], [0.0, %entry]
          ret float %r
        }";
    let text = assembly(ir, &ranchero::Options { triple: Some("amdgcn--".to_owned()), ..options("gfx900") });
    let masks = text.lines().filter(|line| line.contains("exec") || line.contains("image_") || line.contains("exp "));
    expect![[r#"
        s_mov_b64 s[12:13], exec
        s_wqm_b64 exec, exec
        s_mov_b64 s[14:15], exec
        s_and_saveexec_b64 s[16:17], vcc
        s_cbranch_execz .LBB0_5
        s_andn2_b64 s[18:19], exec, vcc
        s_mov_b64 exec, 0
        exp null off, off, off, off done vm
        s_and_b64 exec, exec, s[14:15]
        s_cbranch_execz .LBB0_5
        s_mov_b64 s[18:19], exec
        s_wqm_b64 exec, exec
        image_sample v2, v0, s[0:7], s[8:11] dmask:0x1
        s_mov_b64 exec, s[18:19]
        s_mov_b64 exec, s[16:17]
        s_and_b64 exec, exec, s[14:15]
        s_and_b64 exec, exec, s[12:13]
    "#]]
    .assert_eq(&masks.map(|line| line.trim().to_owned() + "\n").collect::<String>());
}
