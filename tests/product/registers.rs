//! Register allocation, spilling and scheduling.

use crate::control_flow::{LANES, check_lanes};
use crate::harness::{GCN, assembly, compile, launch, options, run};
use expect_test::expect;
use ranchero::Options;
use std::fmt::Write;

/// A loop with a divergent branch that keeps rings of values live, each value changed by its neighbour.
/// A ring is given by its size and its seed.
fn many_values(rings: &[(u32, &str)]) -> String {
    let [mut starts, mut phis, mut updates, mut sums] = <[String; 4]>::default();
    let mut total = 0;
    for &(count, seed) in rings {
        for place in 0..count {
            let (i, neighbour) = (total + place, total + (place + 1) % count);
            writeln!(starts, "%start{i} = mul i32 {seed}, {}", 2 * place + 3).unwrap();
            writeln!(phis, "%old{i} = phi i32 [%start{i}, %entry], [%new{i}, %latch]").unwrap();
            writeln!(updates, "%half{i} = lshr i32 %old{neighbour}, 1\n%new{i} = xor i32 %old{i}, %half{i}").unwrap();
            writeln!(sums, "%sum{} = add i32 %sum{i}, %new{i}", i + 1).unwrap();
        }
        total += count;
    }
    format!(
        "{starts} br label %loop
        loop:
          %turn = phi i32 [0, %entry], [%next, %latch]
          {phis} %odd = trunc i32 %id to i1
          br i1 %odd, label %aside, label %latch
        aside:
          store volatile i32 %old1, ptr addrspace(3) @sink
          br label %latch
        latch:
          {updates} %next = add i32 %turn, 1
          %more = icmp ult i32 %next, %n
          br i1 %more, label %loop, label %end
        end:
          %sum0 = add i32 %id, 0
          {sums} %result = add i32 %sum{total}, 0"
    )
}

fn many_values_result(count: u32, seed: u32, id: u32) -> u32 {
    let mut values: Vec<u32> = (0..count).map(|i| seed * (2 * i + 3)).collect();
    for _ in 0..5 {
        values = (0..values.len()).map(|i| values[i] ^ values[(i + 1) % values.len()] >> 1).collect();
    }
    values.into_iter().fold(id, u32::wrapping_add)
}

const SINK: &str = "@sink = addrspace(3) global i32 poison";

#[test]
fn vgprs_spill_to_scratch() {
    check_lanes(GCN, SINK, &many_values(&[(90, "%id")]), |id| many_values_result(90, id, id));
}

#[test]
fn sgprs_spill_to_lanes() {
    check_lanes(GCN, SINK, &many_values(&[(180, "%n")]), |id| many_values_result(180, 5, id));
}

#[test]
fn both_files_spill_at_once() {
    check_lanes(GCN, SINK, &many_values(&[(70, "%id"), (130, "%n")]), |id| {
        many_values_result(70, id, id).wrapping_add(many_values_result(130, 5, 0))
    });
}

#[test]
fn a_callee_spills_beyond_the_reach_of_an_offset() {
    let callee = format!(
        "{SINK}
        define internal i32 @busy(i32 %id, i32 %n) noinline {{
        entry:
          %large = alloca [1100 x i32], addrspace(5)
          store volatile i32 0, ptr addrspace(5) %large
          {}
          ret i32 %result
        }}",
        many_values(&[(80, "%id")])
    );
    let body = format!(
        "%given = call i32 @busy(i32 %id, i32 %n)\n%tag = mul i32 %id, {LANES}\n%result = xor i32 %given, %tag"
    );
    check_lanes(GCN, &callee, &body, |id| many_values_result(80, id, id) ^ (id * LANES));
}

/// The mnemonics of the memory instructions and waits, with runs of one counted.
fn memory_order(ir: &str) -> String {
    let text = assembly(ir, &options("gfx900"));
    let names = text.lines().filter_map(|line| line.split_whitespace().next());
    let names: Vec<&str> = names.filter(|name| name.starts_with("global_")).collect();
    names.chunk_by(|a, b| a == b).map(|run| format!("{} {}\n", run.len(), run[0])).collect()
}

#[test]
fn thirty_two_loads_and_stores_become_two_batches() {
    let mut ir = "define amdgpu_kernel void @k(ptr addrspace(1) noalias %from, ptr addrspace(1) noalias %to) {
        %id = call i32 @llvm.amdgcn.workitem.id.x()
        %source = getelementptr inbounds i8, ptr addrspace(1) %from, i32 %id
        %target = getelementptr inbounds i8, ptr addrspace(1) %to, i32 %id\n"
        .to_owned();
    for i in (0..64).step_by(2) {
        writeln!(ir, "%p{i} = getelementptr inbounds i8, ptr addrspace(1) %source, i32 {i}").unwrap();
        writeln!(ir, "%q{i} = getelementptr inbounds i8, ptr addrspace(1) %target, i32 {i}").unwrap();
        writeln!(ir, "%v{i} = load i8, ptr addrspace(1) %p{i}\nstore i8 %v{i}, ptr addrspace(1) %q{i}").unwrap();
    }
    expect![[r#"
        16 global_load_ubyte
        16 global_store_byte
        16 global_load_ubyte
        16 global_store_byte
    "#]]
    .assert_eq(&memory_order(&(ir + "ret void\n}")));
}

#[test]
fn a_load_stays_after_a_store_that_may_alias_it() {
    let body = "%slot = getelementptr i32, ptr addrspace(1) %out, i32 %id
        %skew = sub i32 %n, 5
        %same = getelementptr i32, ptr addrspace(1) %slot, i32 %skew
        %before = load i32, ptr addrspace(1) %slot
        %changed = add i32 %before, %id
        store i32 %changed, ptr addrspace(1) %same
        %after = load i32, ptr addrspace(1) %slot
        %result = add i32 %after, 1";
    check_lanes(GCN, "", body, |id| id + 1);
}

#[test]
fn writing_an_inactive_lane_spares_the_value_that_waits_there() {
    let body = "%odd = trunc i32 %id to i1
          br i1 %odd, label %end, label %even
        even:
          %written = call i32 @llvm.amdgcn.writelane(i32 1000, i32 %n, i32 %id)
          br label %end
        end:
          %result = phi i32 [%id, %entry], [%written, %even]";
    check_lanes(GCN, "", body, |id| id);
}

#[test]
fn a_descriptor_may_leave_a_divergent_loop() {
    let body = "%own = getelementptr i32, ptr addrspace(1) %out, i32 %id
          %buffer = call ptr addrspace(8) @llvm.amdgcn.make.buffer.rsrc(ptr addrspace(1) %own, i16 0, i64 4, i32 159744)
          br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %loop]
          call void @llvm.amdgcn.raw.ptr.buffer.store(i32 %i, ptr addrspace(8) %buffer, i32 0, i32 0, i32 0)
          %next = add i32 %i, 32
          %more = icmp ule i32 %next, %id
          br i1 %more, label %loop, label %end
        end:
          %result = call i32 @llvm.amdgcn.raw.ptr.buffer.load(ptr addrspace(8) %buffer, i32 0, i32 0, i32 0)";
    check_lanes(GCN, "", body, |id| id / 32 * 32);
}

/// The load of sixteen is the cheapest to spill, which frees nothing where it is written. `%x` is reloaded for two operands.
#[test]
fn a_load_of_sixteen_sgprs_fits_any_budget() {
    let ir =
        "define amdgpu_kernel void @k(ptr addrspace(1) %out, ptr addrspace(4) %in, i32 %n, float %x, i32 %a, i32 %b) {
          %frame = alloca [16 x i32], addrspace(5)
          call void @llvm.memcpy(ptr addrspace(5) align 4 %frame, ptr addrspace(4) align 4 %in, i32 64, i1 false)
          %at = getelementptr i32, ptr addrspace(5) %frame, i32 %n
          %word = load volatile i32, ptr addrspace(5) %at
          %is_nan = fcmp uno float %x, %x
          %chosen = select i1 %is_nan, i32 %a, i32 %b
          %sum = add i32 %chosen, %word
          store i32 %sum, ptr addrspace(1) %out
          ret void
        }";
    let values = [2, 0, 10, 20].map(|value| format!(r#"{{"value": "i32", "data": [{value}]}}"#)).join(", ");
    let arguments = format!(
        r#"{{"buffer": "i32", "expect": [27]}}, {{"buffer": "i32", "count": 16, "data": [5, 6, 7]}}, {values}"#
    );
    for (processor, sgprs) in GCN.iter().flat_map(|processor| [28, 31, 34].map(|sgprs| (processor, sgprs))) {
        let object = compile(ir, &Options { max_sgprs: Some(sgprs), ..options(processor) }).bytes;
        assert_eq!(run(&object, &launch(1, &arguments)), Ok(()), "{processor} with {sgprs} SGPRs");
    }
}

/// Until exec narrows, a reload writes the lanes whose turn is yet to come. So it must not take the descriptor's VGPRs.
#[test]
fn a_waterfall_keeps_its_descriptor_live_until_exec_narrows() {
    let ir = "define i32 @f(<4 x i32> %descriptor) {
          %word = call i32 @llvm.amdgcn.raw.buffer.load(<4 x i32> %descriptor, i32 0, i32 0, i32 0)
          ret i32 %word
        }";
    let mut options = options("gfx900");
    options.inspection.stop_after = Some("schedule".into());
    let text = assembly(ir, &options);
    let narrowing = text.lines().find(|line| line.contains("s_and_saveexec_b64")).unwrap();
    assert!(narrowing.contains(", %v") && narrowing.ends_with("[0:3]"), "{text}");
}

#[test]
fn the_operand_of_a_whole_wave_sum_may_be_spilled_across_a_call() {
    let ir = "define weak void @nothing() {\nret void\n}
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          call void @nothing()
          %all = call i32 @llvm.amdgcn.set.inactive(i32 %id, i32 7)
          %next = call i32 @llvm.amdgcn.update.dpp(i32 0, i32 %all, i32 257, i32 15, i32 15, i1 false)
          %sum = add i32 %all, %next
          %result = call i32 @llvm.amdgcn.strict.wwm(i32 %sum)
          %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
          store i32 %result, ptr addrspace(1) %place
          ret void
        }";
    let object = compile(ir, &Options { max_vgprs: Some(24), ..options("gfx900") }).bytes;
    assert_eq!(run(&object, &launch(3, r#"{"buffer": "i32", "expect": [1, 3, 9]}"#)), Ok(()));
}

#[test]
fn a_counter_that_is_read_right_after_a_call_is_spilled_across_it() {
    let ir = r#"define weak void @nothing() {
          ret void
        }
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          br label %loop
        loop:
          %i = phi i32 [%id, %entry], [%next, %loop]
          call void @nothing()
          %next = add i32 %i, 3
          %more = icmp ult i32 %next, 10
          br i1 %more, label %loop, label %end
        end:
          %place = getelementptr i32, ptr addrspace(1) %out, i32 %id
          store i32 %next, ptr addrspace(1) %place
          ret void
        }"#;
    let output = compile(ir, &Options { max_vgprs: Some(24), ..options("gfx900") });
    assert_eq!(run(&output.bytes, &launch(2, r#"{"buffer": "i32", "expect": [12, 10]}"#)), Ok(()));
}

#[test]
fn a_call_gets_its_argument_registers_whatever_the_budget() {
    let ir = "define internal i32 @last(<40 x i32> %all) noinline {
          %r = extractelement <40 x i32> %all, i32 29
          ret i32 %r
        }
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %large = alloca [1100 x i32], addrspace(5)
          store volatile i32 0, ptr addrspace(5) %large
          %all = load volatile <40 x i32>, ptr addrspace(1) %out, align 4
          %r = call i32 @last(<40 x i32> %all)
          store i32 %r, ptr addrspace(1) %out
          ret void
        }";
    let object = compile(ir, &Options { max_vgprs: Some(24), ..options("gfx900") }).bytes;
    let arguments = format!(r#"{{"buffer": "i32", "data": {:?}, "expect": [29]}}"#, (0..40).collect::<Vec<_>>());
    assert_eq!(run(&object, &launch(1, &arguments)), Ok(()));
}

/// No VGPR within the budget survives the calls, so the group's number goes to memory as soon as it arrives.
#[test]
fn an_input_is_not_spilled_before_scratch_memory_is_set_up() {
    let ir = "define weak i32 @group() {
          %group = call i32 @llvm.amdgcn.workgroup.id.x()
          ret i32 %group
        }
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %first = call i32 @group()
          %second = call i32 @group()
          store i32 %second, ptr addrspace(1) %out
          ret void
        }";
    for processor in GCN {
        let object = compile(ir, &Options { max_vgprs: Some(32), max_sgprs: Some(32), ..options(processor) }).bytes;
        assert_eq!(run(&object, &launch(1, r#"{"buffer": "i32", "data": [1], "expect": [0]}"#)), Ok(()), "{processor}");
    }
}

#[test]
fn an_optnone_function_spills_before_it_loses_waves_unless_it_is_told_or_cannot() {
    let kernel = |body: &str| {
        format!("define amdgpu_kernel void @k(ptr addrspace(1) %out) optnone noinline {{\n{body}\nret void }}")
    };
    let reversed: Vec<_> = (0..48).rev().map(|lane| format!("i32 {lane}")).collect();
    let reverses = kernel(&format!(
        "%all = load volatile <48 x i32>, ptr addrspace(1) %out, align 4
        %reversed = shufflevector <48 x i32> %all, <48 x i32> poison, <48 x i32> <{}>
        store volatile <48 x i32> %reversed, ptr addrspace(1) %out, align 4",
        reversed.join(", ")
    ));
    let output = compile(&reverses, &options("gfx900"));
    let (data, expected): (Vec<_>, Vec<_>) = (0..48).map(|lane| (lane, 47 - lane)).unzip();
    let arguments = format!(r#"{{"buffer": "i32", "data": {data:?}, "expect": {expected:?}}}"#);
    assert_eq!((output.kernels[0].vgprs, run(&output.bytes, &launch(1, &arguments))), (32, Ok(())));
    let told = compile(&reverses, &Options { max_vgprs: Some(64), ..options("gfx900") });
    assert_eq!(told.kernels[0].scratch_bytes, 0);
    let reads_many = kernel(
        r#"%a = load volatile <16 x i32>, ptr addrspace(1) %out
        %b = load volatile <16 x i32>, ptr addrspace(1) %out
        %c = load volatile <16 x i32>, ptr addrspace(1) %out
        call void asm sideeffect "", "v,v,v"(<16 x i32> %a, <16 x i32> %b, <16 x i32> %c)"#,
    );
    assert!(compile(&reads_many, &options("gfx900")).kernels[0].vgprs >= 48);
}
