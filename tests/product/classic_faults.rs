//! The kinds of wrong code that compilers for these GPUs have shipped, each provoked on purpose.

use crate::control_flow::check_lanes;
use crate::harness::{GCN, assembly, check_run, options};
use std::fmt::Write;

const BOTH_FAMILIES: &[&str] = &["gfx600", "gfx900", "cypress", "cayman"];

/// More values than registers are live where a wave arrives with no lanes: at an arm that none takes, at the join
/// after it, and at the end of a divergent loop. The second wave skips the first arm, and both skip the second.
#[test]
fn spills_and_copies_wait_until_lanes_are_active() {
    let (vectors, scalars) = (72, 110);
    let [mut starts, mut first, mut second, mut joins, mut sums] = <[String; 5]>::default();
    for i in 0..vectors + scalars {
        let (seed, previous) = (if i < vectors { "%id" } else { "%n" }, i.max(1) - 1);
        let file = if i < vectors { 'v' } else { 's' };
        writeln!(starts, "%made{i} = mul i32 {seed}, {}", 2 * i + 3).unwrap();
        writeln!(starts, r#"%start{i} = call i32 asm sideeffect "", "={file},0"(i32 %made{i})"#).unwrap();
        if i % 8 == 1 {
            writeln!(first, "%first{i} = xor i32 %start{i}, %start{previous}").unwrap();
            writeln!(second, "%second{i} = sub i32 %start{i}, %start{previous}").unwrap();
            writeln!(joins, "%end{i} = phi i32 [%first{i}, %low], [%second{i}, %none], [%start{i}, %high]").unwrap();
        }
        let value = if i % 8 == 1 { "%end" } else { "%start" };
        writeln!(sums, "%sum{} = add i32 %sum{i}, {value}{i}", i + 1).unwrap();
    }
    let effect = "store volatile i32 %id, ptr addrspace(3) @sink";
    let body = format!(
        "{starts} %is_low = icmp ult i32 %id, 9
          br i1 %is_low, label %low, label %high
        low:
          {first} {effect}
          br label %join
        high:
          %is_none = icmp eq i32 %id, 200
          br i1 %is_none, label %none, label %join
        none:
          {second} {effect}
          br label %join
        join:
          {joins} br label %loop
        loop:
          %turn = phi i32 [0, %join], [%sum0, %loop]
          %sum0 = add i32 %turn, 16
          %more = icmp ult i32 %sum0, %id
          br i1 %more, label %loop, label %end
        end:
          {sums} %result = add i32 %sum{}, 0",
        vectors + scalars
    );
    check_lanes(GCN, "@sink = addrspace(3) global i32 poison", &body, |id| {
        let start = |i: u32| (if i < vectors { id } else { 5 }) * (2 * i + 3);
        let end = |i: u32| if i % 8 == 1 && id < 9 { start(i) ^ start(i - 1) } else { start(i) };
        (0..vectors + scalars).map(end).sum::<u32>() + id.next_multiple_of(16).max(16)
    });
}

/// Each edge brings its own value and its own flag, and one of them is made of uniform values alone.
#[test]
fn values_go_round_a_loop_by_either_of_two_back_edges() {
    let body = "br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %early], [%next, %late]
          %value = phi i32 [%n, %entry], [%tripled, %early], [%added, %late]
          %older = phi i32 [1, %entry], [%value, %early], [%older, %late]
          %flag = phi i1 [false, %entry], [true, %early], [%flipped, %late]
          %next = add i32 %i, 1
          %bits = lshr i32 %id, %i
          %is_early = trunc i32 %bits to i1
          br i1 %is_early, label %early, label %late
        early:
          %tripled = mul i32 %value, 3
          br label %loop
        late:
          %added = add i32 %value, %older
          %flipped = xor i1 %flag, true
          %more = icmp ult i32 %next, %n
          br i1 %more, label %loop, label %end
        end:
          %result = select i1 %flipped, i32 %added, i32 %older";
    check_lanes(GCN, "", body, |id| {
        let (mut value, mut older, mut flag) = (5, 1, false);
        for i in 0.. {
            (value, older, flag) =
                if id >> i & 1 == 1 { (3 * value, value, true) } else { (value + older, older, !flag) };
            if id >> i & 1 == 0 && i + 1 >= 5 {
                break;
            }
        }
        if flag { value } else { older }
    });
}

/// A counter that is uniform in the loop gives an address and decides a branch after it, and outside a loop around it.
#[test]
fn a_uniform_counter_is_each_lanes_own_after_nested_divergent_loops() {
    let table =
        "@squares = addrspace(4) constant [8 x i32] [i32 0, i32 1, i32 4, i32 9, i32 16, i32 25, i32 36, i32 49]";
    let body = "%limit = and i32 %id, 7
          br label %outer
        outer:
          %round = phi i32 [0, %entry], [%next_round, %latch]
          br label %inner
        inner:
          %i = phi i32 [0, %outer], [%next, %inner]
          %at = getelementptr i32, ptr addrspace(4) @squares, i32 %i
          %is_large = icmp ugt i32 %i, %round
          %next = add i32 %i, 1
          %more = icmp ult i32 %i, %limit
          br i1 %more, label %inner, label %latch
        latch:
          %next_round = add i32 %round, 1
          %again = icmp ult i32 %next_round, %n
          br i1 %again, label %outer, label %after
        after:
          br i1 %is_large, label %look_up, label %end
        look_up:
          %square = load i32, ptr addrspace(4) %at
          br label %end
        end:
          %result = phi i32 [%square, %look_up], [%i, %after]";
    check_lanes(GCN, table, body, |id| if id % 8 > 4 { (id % 8).pow(2) } else { id % 8 });
}

/// Global, local and scalar loads of one iteration are first used in the next, and the last ones after the loop.
#[test]
fn a_load_is_waited_for_across_a_back_edge() {
    let prelude = "@steps = addrspace(4) constant [5 x i32] [i32 1, i32 2, i32 4, i32 8, i32 16]
        @lanes = addrspace(3) global [80 x i32] poison";
    let body = "%own = getelementptr i32, ptr addrspace(1) %out, i32 %id
          %local = getelementptr i32, ptr addrspace(3) @lanes, i32 %id
          br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %loop]
          %a = phi i32 [%id, %entry], [%global, %loop]
          %b = phi i32 [0, %entry], [%shared, %loop]
          %c = phi i32 [0, %entry], [%scalar, %loop]
          %stepped = add i32 %a, %c
          store i32 %stepped, ptr addrspace(1) %own
          %total = add i32 %b, %a
          store i32 %total, ptr addrspace(3) %local
          fence syncscope(\"wavefront\") seq_cst
          %global = load atomic i32, ptr addrspace(1) %own monotonic, align 4
          %shared = load atomic i32, ptr addrspace(3) %local monotonic, align 4
          %step = getelementptr i32, ptr addrspace(4) @steps, i32 %i
          %scalar = load i32, ptr addrspace(4) %step
          %next = add i32 %i, 1
          %more = icmp ult i32 %next, %n
          br i1 %more, label %loop, label %end
        end:
          %both = add i32 %global, %shared
          %result = add i32 %both, %scalar";
    check_lanes(GCN, prelude, body, |id| (id + 15) + (5 * id + 1 + 3 + 7) + 16);
}

/// The simulator's stores arrive at once, so this looks at the code. The store is only outstanding by the back edge.
#[test]
fn a_fence_waits_for_a_store_of_the_iteration_before() {
    let ir = r#"define amdgpu_kernel void @k(ptr addrspace(1) %data, ptr addrspace(3) %flag, i32 %n) {
        entry:
          br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %loop]
          fence syncscope("agent") release
          store atomic i32 %i, ptr addrspace(3) %flag monotonic, align 4
          store i32 %i, ptr addrspace(1) %data
          %next = add i32 %i, 1
          %more = icmp ult i32 %next, %n
          br i1 %more, label %loop, label %end
        end:
          ret void
        }"#;
    for processor in GCN {
        let text = assembly(ir, &options(processor));
        let before_flag = &text[..text.find("ds_write_b32").unwrap()];
        assert!(before_flag[before_flag.rfind(".LBB").unwrap()..].contains("vmcnt(0)"), "{text}");
    }
}

/// One path from a write to its reader is long enough, and the other is a single branch. Each is taken in turn.
#[test]
fn wait_states_are_counted_along_the_short_path_of_a_branch() {
    for predicate in ["eq", "ne"] {
        let body = format!(
            r#"%skips = icmp {predicate} i32 %n, 5
              %zero = lshr i32 %id, 7
              %lane = call i32 asm sideeffect "v_readfirstlane_b32 $0, $1", "=s,v"(i32 %zero)
              br i1 %skips, label %end, label %long
            long:
              call void asm sideeffect "s_nop 7", ""()
              br label %end
            end:
              %result = call i32 @llvm.amdgcn.readlane(i32 %id, i32 %lane)"#
        );
        check_lanes(GCN, "", &body, |id| id & 64);
    }
}

/// Runs `body`, which makes `%result` from `%a` and `%b`, on each pair. `ty` is `i32` or `i64`.
#[track_caller]
fn check_pairs(ty: &str, body: &str, pairs: &[[i64; 2]], expected: impl Fn(i64, i64) -> i64) {
    let rows: Vec<Vec<i64>> = pairs.iter().map(|&[a, b]| vec![expected(a, b), b]).collect();
    let arguments = format!(r#"{{"buffer": "{ty}", "data": {:?}, "expect": {:?}}}"#, pairs.concat(), rows.concat());
    for &processor in BOTH_FAMILIES {
        let id = if processor.starts_with("gfx") { "amdgcn.workitem.id" } else { "r600.read.tidig" };
        let ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %pairs) {{
              %id = call i32 @llvm.{id}.x()
              %first = getelementptr [2 x {ty}], ptr addrspace(1) %pairs, i32 %id
              %second = getelementptr {ty}, ptr addrspace(1) %first, i32 1
              %a = load {ty}, ptr addrspace(1) %first
              %b = load {ty}, ptr addrspace(1) %second
              {body}
              store {ty} %result, ptr addrspace(1) %first
              ret void
            }}"
        );
        check_run(&[processor], &ir, pairs.len() as u32, &arguments);
    }
}

/// The divisors are of each kind that has its own sequence, and the dividends lie beside their greatest multiples.
#[test]
fn longs_are_divided_by_constants() {
    for divisor in [3, 7, 14, -7, 1_000_000_007, 0xffff_ffff, 0x1_0000_0001, 1 << 40, i64::MAX, i64::MIN, i64::MIN + 1]
    {
        let unsigned = divisor as u64;
        let multiples = [0, divisor, (u64::MAX / unsigned * unsigned) as i64, i64::MAX / divisor * divisor];
        let centres = multiples.into_iter().flat_map(|it| [it, it.wrapping_neg()]).chain([1 << 32, i64::MIN]);
        let pairs: Vec<[i64; 2]> = centres.flat_map(|it| [-1, 0, 1].map(|step| [it.wrapping_add(step), 0])).collect();
        let body = format!(
            "%uq = udiv i64 %a, {divisor}\n%ur = urem i64 %a, {divisor}
            %sq = sdiv i64 %a, {divisor}\n%sr = srem i64 %a, {divisor}
            %ur3 = mul i64 %ur, 3\n%sq5 = mul i64 %sq, 5\n%sr7 = mul i64 %sr, 7
            %u = add i64 %uq, %ur3\n%s = add i64 %sq5, %sr7\n%result = add i64 %u, %s"
        );
        check_pairs("i64", &body, &pairs, |a, _| {
            let parts = [(a as u64 / unsigned) as i64, (a as u64 % unsigned) as i64, a / divisor, a % divisor];
            parts
                .into_iter()
                .zip([1, 3, 5, 7])
                .fold(0, |sum: i64, (part, weight)| sum.wrapping_add(part.wrapping_mul(weight)))
        });
    }
}

/// Short operands are divided as floats. A quotient just below an integer, or the least number by -1, shows an error.
#[test]
fn short_division_holds_at_the_edges_of_its_range() {
    for bits in [20, 21, 23, 24, 25] {
        let (most, dropped) = ((1 << bits) - 1, 32 - bits);
        let divisors = [1, 2, 3, 7, 41, 255, 4097, most / 3, most / 2, most / 2 + 1, most - 1, most];
        let dividends = |b: i64| [most, most / b * b, most / b * b - 1, most / 2, most / 2 + 1, most / 2 / b * b - 1];
        let pairs: Vec<[i64; 2]> = divisors.iter().flat_map(|&b| dividends(b).map(|a| [a & most, b])).collect();
        for (sign, shift) in [('u', "lshr"), ('s', "ashr")] {
            let body = format!(
                "%a1 = shl i32 %a, {dropped}\n%x = {shift} i32 %a1, {dropped}
                %b1 = shl i32 %b, {dropped}\n%y = {shift} i32 %b1, {dropped}
                %quotient = {sign}div i32 %x, %y\n%rest = {sign}rem i32 %x, %y
                %weighted = mul i32 %rest, 5\n%result = add i32 %quotient, %weighted"
            );
            check_pairs("i32", &body, &pairs, |a, b| {
                let [a, b] = [a, b].map(|it| if sign == 's' && it > most / 2 { it - most - 1 } else { it });
                a / b + 5 * (a % b)
            });
        }
    }
}

/// A divergent branch over 136 KB of code, in a loop whose back edge is as long.
#[test]
fn branches_too_long_for_their_field_arrive() {
    let filler = r"v_xor_b32 $0, 0x1000, $0\0A".repeat(17_001);
    let body = format!(
        r#"br label %loop
        loop:
          %i = phi i32 [0, %entry], [%next, %latch]
          %value = phi i32 [%id, %entry], [%result, %latch]
          %is_chosen = icmp eq i32 %i, %id
          br i1 %is_chosen, label %long, label %latch
        long:
          %changed = call i32 asm "{filler}", "=v,0"(i32 %value)
          br label %latch
        latch:
          %result = phi i32 [%changed, %long], [%value, %loop]
          %next = add i32 %i, 3
          %more = icmp ult i32 %next, %n
          br i1 %more, label %loop, label %end
        end:"#
    );
    check_lanes(&["gfx900"], "", &body, |id| if id == 0 || id == 3 { id ^ 0x1000 } else { id });
}
