//! Random graphs, irreducible ones too, through R600's structure, coalescing and spilling. The host follows each
//! work-item's path to know the answer.

use crate::harness::{compile, launch, options, run};
use crate::r600::{R600, expecting, kernel};
use ranchero::Options;
use std::fmt::Write;

const ITEMS: u32 = 16;
const VARIABLES: usize = 20;
/// How many backward edges a work-item may take.
const FUEL: u32 = 12;

/// `variables[target] = variables[source] * 5 + variables[target] + the block's number`, and then a branch on
/// a bit of the result. The graph ends at the block after the last.
struct Node {
    target: usize,
    source: usize,
    bit: u32,
    /// Only the first may lead backward.
    successors: [usize; 2],
    /// Keeps the block from becoming selects.
    stores: bool,
}

fn random_graph(random: &mut fastrand::Rng, size: usize) -> Vec<Node> {
    let (backward_share, reach) = (random.u32(0..5), random.usize(2..=size));
    let mut node = |index: usize| {
        let mut later = || random.usize(index + 1..=size.min(index + reach));
        let mut successors = [later(), later()];
        if random.u32(0..10) < backward_share {
            successors[0] = random.usize(index.saturating_sub(reach)..=index);
        }
        let (target, source) = (random.usize(..VARIABLES), random.usize(..VARIABLES));
        Node { target, source, bit: random.u32(0..4), successors, stores: random.bool() }
    };
    (0..size).map(&mut node).collect()
}

/// Each block leaves either for the next or for the end, so each nests in the one before.
fn chain_of_exits(size: usize) -> Vec<Node> {
    let node =
        |index| Node { target: 0, source: index % VARIABLES, bit: 9, successors: [size, index + 1], stores: true };
    (0..size).map(node).collect()
}

fn follow(graph: &[Node], id: u32) -> u32 {
    let (mut variables, mut fuel, mut at) =
        (std::array::from_fn::<u32, VARIABLES, _>(|index| id + index as u32), FUEL, 0);
    while let Some(node) = graph.get(at) {
        let value = variables[node.source].wrapping_mul(5).wrapping_add(variables[node.target]).wrapping_add(at as u32);
        variables[node.target] = value;
        let is_backward = node.successors[0] <= at;
        let takes_first = value >> node.bit & 1 != 0 && (!is_backward || fuel > 0);
        fuel = fuel.saturating_sub(is_backward.into());
        at = node.successors[usize::from(!takes_first)];
    }
    variables.iter().fold(0, |hash, &value| hash.wrapping_mul(33) ^ value)
}

fn to_ir(graph: &[Node]) -> String {
    let mut text = format!("%fuel = alloca i32, addrspace(5)\nstore i32 {FUEL}, ptr addrspace(5) %fuel\n");
    for index in 0..VARIABLES {
        _ = writeln!(text, "%v{index} = alloca i32, addrspace(5)\n%first{index} = add i32 %id, {index}");
        _ = writeln!(text, "store i32 %first{index}, ptr addrspace(5) %v{index}");
    }
    text += "br label %b0\n";
    for (at, Node { target, source, bit, successors: [first, second], stores }) in graph.iter().enumerate() {
        _ = writeln!(
            text,
            "b{at}:
  %s{at} = load i32, ptr addrspace(5) %v{source}
  %t{at} = load i32, ptr addrspace(5) %v{target}
  %m{at} = mul i32 %s{at}, 5
  %a{at} = add i32 %m{at}, %t{at}
  %r{at} = add i32 %a{at}, {at}
  store i32 %r{at}, ptr addrspace(5) %v{target}
  %bit{at} = and i32 %r{at}, {}
  %set{at} = icmp ne i32 %bit{at}, 0",
            1 << bit
        );
        if *stores {
            _ = writeln!(text, "store volatile i32 %r{at}, ptr addrspace(1) %slot");
        }
        _ = match *first <= at {
            true => writeln!(
                text,
                "%f{at} = load i32, ptr addrspace(5) %fuel
  %g{at} = call i32 @llvm.usub.sat.i32(i32 %f{at}, i32 1)
  store i32 %g{at}, ptr addrspace(5) %fuel
  %may{at} = icmp ne i32 %f{at}, 0
  %c{at} = and i1 %set{at}, %may{at}
  br i1 %c{at}, label %b{first}, label %b{second}"
            ),
            false => writeln!(text, "br i1 %set{at}, label %b{first}, label %b{second}"),
        };
    }
    _ = writeln!(text, "b{}:\n%hash0 = add i32 0, 0", graph.len());
    for index in 0..VARIABLES {
        _ = writeln!(
            text,
            "%last{index} = load i32, ptr addrspace(5) %v{index}\n%scaled{index} = mul i32 %hash{index}, 33"
        );
        _ = writeln!(text, "%hash{} = xor i32 %scaled{index}, %last{index}", index + 1);
    }
    kernel("", &format!("{text}store i32 %hash{VARIABLES}, ptr addrspace(1) %slot"))
}

#[track_caller]
fn check(graph: &[Node], options: &Options) {
    let (ir, expected) = (to_ir(graph), expecting((0..ITEMS).map(|id| follow(graph, id))));
    if let Err(fault) = run(&compile(&ir, options).bytes, &launch(ITEMS, &expected)) {
        panic!("{fault}\n{options:?}\n{ir}");
    }
}

#[test]
fn every_work_item_follows_its_own_path() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let size = random.usize(2..24);
        let (optimize, max_vgprs) = (seed % 4 != 0, (seed % 5 == 0).then_some(6));
        check(&random_graph(&mut random, size), &Options { optimize, max_vgprs, ..options(R600[seed as usize % 3]) });
    }
}

#[test]
fn deep_nesting_is_flattened() {
    check(&chain_of_exits(1200), &options("cypress"));
}
