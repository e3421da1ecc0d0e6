//! What the shared passes expand or rearrange, run on both families and compared with a model.

mod edge_values;

use crate::harness::check_run;

const PROCESSORS: &[&str] = &["gfx600", "gfx900", "cypress"];
const ITEMS: u32 = 12;

/// A kernel whose body gets `%id`, and `%in` and `%out` advanced by so many bytes for each work-item.
fn kernel(in_bytes: usize, out_bytes: usize, body: &str, declarations: &str) -> String {
    format!(
        "define amdgpu_kernel void @k(ptr addrspace(1) %outs, ptr addrspace(1) %ins) {{
         entry:
           %id = call i32 @llvm.amdgcn.workitem.id.x()
           %in = getelementptr [{in_bytes} x i8], ptr addrspace(1) %ins, i32 %id
           %out = getelementptr [{out_bytes} x i8], ptr addrspace(1) %outs, i32 %id
           {body}
           ret void
         }}
         declare i32 @llvm.amdgcn.workitem.id.x()
         {declarations}"
    )
}

/// Runs the body on each row of input. `model` gives the bytes that it must write.
#[track_caller]
fn check(body: &str, declarations: &str, rows: &[Vec<u8>], model: impl Fn(&[u8]) -> Vec<u8>) {
    let (input, expected) = (rows.concat(), rows.iter().flat_map(|row| model(row)).collect::<Vec<u8>>());
    let arguments = format!(
        r#"{{"buffer": "u8", "count": {}, "expect": {expected:?}}}, {{"buffer": "u8", "count": {}, "data": {input:?}}}"#,
        expected.len(),
        input.len()
    );
    let ir = kernel(rows[0].len(), expected.len() / rows.len(), body, declarations);
    check_run(PROCESSORS, &ir, rows.len() as u32, &arguments);
}

fn random_rows(seed: u64, bytes: usize) -> Vec<Vec<u8>> {
    let mut random = fastrand::Rng::with_seed(seed);
    (0..ITEMS).map(|_| (0..bytes).map(|_| random.u8(..)).collect()).collect()
}

fn dwords(bytes: &[u8]) -> Vec<u32> {
    bytes.chunks(4).map(|dword| u32::from_le_bytes(dword.try_into().unwrap())).collect()
}

fn bytes(dwords: &[u32]) -> Vec<u8> {
    dwords.iter().flat_map(|dword| dword.to_le_bytes()).collect()
}

/// An operation on `%a` and `%b` of type `T`, and its result from their width, unsigned values and signed values.
type Operation = (&'static str, fn(u32, [u128; 2], [i128; 2]) -> u128);

const OPERATIONS: &[Operation] = &[
    ("sub T %a, %b", |_, [a, b], _| a.wrapping_sub(b)),
    ("mul T %a, %b", |_, [a, b], _| a.wrapping_mul(b)),
    ("udiv T %a, %b", |_, [a, b], _| a / b),
    ("urem T %a, 7", |_, [a, _], _| a % 7),
    ("srem T %a, %b", |_, _, [a, b]| (a % b) as u128),
    ("shl T %a, %amount", |bits, [a, b], _| a << (b % u128::from(bits))),
    ("ashr T %a, %amount", |bits, [_, b], [a, _]| (a >> (b % u128::from(bits))) as u128),
    ("call T @llvm.smin.T(T %a, T %b)", |_, _, [a, b]| a.min(b) as u128),
    ("call T @llvm.ctlz.T(T %b, i1 false)", |bits, [_, b], _| (b.leading_zeros() + bits - 128).into()),
    ("call T @llvm.sadd.sat.T(T %a, T %b)", |bits, _, [a, b]| {
        a.saturating_add(b).clamp(i128::MIN >> (128 - bits), i128::MAX >> (128 - bits)) as u128
    }),
    ("call T @llvm.fshl.T(T %a, T %b, T %b)", |bits, [a, b], _| match (b % u128::from(bits)) as u32 {
        0 => a,
        amount => a << amount | b >> (bits - amount),
    }),
    ("fptosi float %half to T", |_, _, [a, _]| (a as f32 * 0.5) as i128 as u128),
];

#[test]
fn integers_of_any_width() {
    for bits in [5, 16, 48, 64, 100] {
        let mut body = "%second = getelementptr i128, ptr addrspace(1) %in, i32 1
            %x = load i128, ptr addrspace(1) %in
            %y = load i128, ptr addrspace(1) %second
            %a = trunc i128 %x to T
            %b = trunc i128 %y to T
            %amount = urem T %b, BITS
            %float = sitofp T %a to float
            %half = fmul float %float, 0.5\n"
            .replace("BITS", &bits.to_string());
        for (index, (operation, _)) in OPERATIONS.iter().enumerate() {
            body += &format!(
                "%r{index} = {operation}
                 %w{index} = zext T %r{index} to i128
                 %p{index} = getelementptr i128, ptr addrspace(1) %out, i32 {index}
                 store i128 %w{index}, ptr addrspace(1) %p{index}\n"
            );
        }
        let declarations = "declare T @llvm.smin.T(T, T)\ndeclare T @llvm.ctlz.T(T, i1)
            declare T @llvm.sadd.sat.T(T, T)\ndeclare T @llvm.fshl.T(T, T, T)";
        let (mask, mut random) = (u128::MAX >> (128 - bits), fastrand::Rng::with_seed(bits.into()));
        // Even and not zero, so that no division overflows.
        let mut operand = || ((random.u128(..) & mask) >> random.u32(0..bits).saturating_sub(bits / 4) | 2) & !1;
        let rows: Vec<Vec<u8>> = (0..ITEMS).map(|_| [operand(), operand()].map(u128::to_le_bytes).concat()).collect();
        let typed = |text: &str| text.replace('T', &format!("i{bits}"));
        check(&typed(&body), &typed(declarations), &rows, |row| {
            let unsigned = [&row[..16], &row[16..]].map(|half| u128::from_le_bytes(half.try_into().unwrap()));
            let signed = unsigned.map(|value| (value << (128 - bits)) as i128 >> (128 - bits));
            OPERATIONS.iter().flat_map(|(_, model)| (model(bits, unsigned, signed) & mask).to_le_bytes()).collect()
        });
    }
}

#[test]
fn odd_lanes_straddle_dwords() {
    let body = "%v = load <4 x i24>, ptr addrspace(1) %in, align 1
        %i = and i32 %id, 3
        %w = insertelement <4 x i24> %v, i24 -2, i32 %i
        %b = bitcast <4 x i24> %w to <12 x i8>
        %s = shufflevector <12 x i8> %b, <12 x i8> poison, <4 x i32> <i32 11, i32 3, i32 5, i32 0>
        store <4 x i8> %s, ptr addrspace(1) %out, align 2";
    let rows: Vec<Vec<u8>> = (0..).zip(random_rows(1, 12)).map(|(id, row)| [row, vec![id]].concat()).collect();
    check(body, "", &rows, |row| {
        let mut row = row.to_vec();
        let lane = usize::from(row[12] & 3);
        row[3 * lane..][..3].copy_from_slice(&[0xfe, 0xff, 0xff]);
        [11, 3, 5, 0].map(|index| row[index]).to_vec()
    });
}

#[test]
fn overlapping_moves_of_any_length_go_both_ways() {
    let body = "call void @llvm.memcpy.p1.p1.i32(ptr addrspace(1) align 4 %out, ptr addrspace(1) align 4 %in, i32 64, i1 0)
        %word = load i32, ptr addrspace(1) %in
        %length = urem i32 %word, 41
        %skip = and i32 %word, 16
        %to = getelementptr i8, ptr addrspace(1) %out, i32 %skip
        %from = getelementptr i8, ptr addrspace(1) %out, i32 8
        call void @llvm.memmove.p1.p1.i32(ptr addrspace(1) align 4 %to, ptr addrspace(1) align 4 %from, i32 %length, i1 0)";
    let declarations = "declare void @llvm.memcpy.p1.p1.i32(ptr addrspace(1), ptr addrspace(1), i32, i1)
        declare void @llvm.memmove.p1.p1.i32(ptr addrspace(1), ptr addrspace(1), i32, i1)";
    check(body, declarations, &random_rows(2, 64), |row| {
        let (mut row, word) = (row.to_vec(), dwords(row)[0] as usize);
        row.copy_within(8..8 + word % 41, word & 16);
        row
    });
}

#[test]
fn byte_atomics_of_neighbouring_lanes_share_a_dword() {
    let body = "%x = load i8, ptr addrspace(1) %in
        %zero = atomicrmw add ptr addrspace(1) %out, i8 %x monotonic
        %old = atomicrmw nand ptr addrspace(1) %out, i8 15 monotonic";
    check(body, "", &random_rows(3, 1), |row| vec![!(row[0] & 15)]);
}

#[test]
fn a_switch_enters_a_cycle_at_three_places() {
    let body = "%x = load i32, ptr addrspace(1) %in
        %way = and i32 %x, 7
        switch i32 %way, label %a [i32 1, label %b  i32 2, label %b  i32 4, label %c  i32 6, label %b  i32 7, label %c]
      a:
        %ax = phi i32 [%x, %entry], [%cy, %c]
        %ay = lshr i32 %ax, 3
        br label %b
      b:
        %bx = phi i32 [%x, %entry], [%x, %entry], [%x, %entry], [%ay, %a]
        %by = add i32 %bx, 5
        br label %c
      c:
        %cx = phi i32 [%x, %entry], [%x, %entry], [%by, %b]
        %cy = xor i32 %cx, 9
        %more = icmp ugt i32 %cy, 1000
        br i1 %more, label %a, label %end
      end:
        store i32 %cy, ptr addrspace(1) %out";
    check(body, "", &random_rows(4, 4), |row| {
        let x = dwords(row)[0];
        let first = match x & 7 {
            1 | 2 | 6 => x.wrapping_add(5),
            4 | 7 => x,
            _ => (x >> 3) + 5,
        };
        bytes(&[std::iter::successors(Some(first ^ 9), |&y| Some(((y >> 3) + 5) ^ 9)).find(|&y| y <= 1000).unwrap()])
    });
}

#[test]
fn merged_accesses_keep_their_order_around_one_that_may_alias() {
    let body = "%x = load i32, ptr addrspace(1) %in
        %i = and i32 %x, 1
        %any = getelementptr i32, ptr addrspace(1) %out, i32 %i
        %second = getelementptr i32, ptr addrspace(1) %out, i32 1
        %third = getelementptr i32, ptr addrspace(1) %out, i32 2
        store i32 1, ptr addrspace(1) %out
        %a = load i32, ptr addrspace(1) %any
        store i32 2, ptr addrspace(1) %second
        %b = load i32, ptr addrspace(1) %out
        store i32 40, ptr addrspace(1) %any
        %c = load i32, ptr addrspace(1) %second
        %ab = add i32 %a, %b
        %abc = add i32 %ab, %c
        store i32 %abc, ptr addrspace(1) %third";
    check(body, "", &random_rows(5, 4), |row| bytes(if row[0] & 1 == 0 { &[40, 2, 4] } else { &[1, 40, 41] }));
}

#[test]
fn a_stepped_address_may_wrap_in_rounds_that_do_not_use_it() {
    let body = "%x = load i32, ptr addrspace(1) %in
        %stride = or i32 %x, 1073741824
        br label %loop
      loop:
        %i = phi i32 [-3, %entry], [%next, %latch]
        %is_zero = icmp eq i32 %i, 0
        br i1 %is_zero, label %use, label %latch
      use:
        %product = mul nsw i32 %i, %stride
        %index = add nsw i32 %product, 1
        %p = getelementptr inbounds i32, ptr addrspace(1) %out, i32 %index
        store i32 %stride, ptr addrspace(1) %p
        br label %latch
      latch:
        %next = add nsw i32 %i, 1
        %more = icmp slt i32 %next, 2
        br i1 %more, label %loop, label %end
      end:";
    check(body, "", &random_rows(6, 4), |row| bytes(&[0, dwords(row)[0] | 1 << 30]));
}

#[test]
fn a_misaligned_local_access_may_turn_out_half_aligned() {
    let body = "%x = load i64, ptr addrspace(1) %in
        %p = getelementptr [12 x i8], ptr addrspace(3) @shared, i32 %id
        store i64 %x, ptr addrspace(3) %p, align 2
        %y = load i64, ptr addrspace(3) %p, align 1
        store i64 %y, ptr addrspace(1) %out";
    check(body, "@shared = addrspace(3) global [256 x i8] undef, align 16", &random_rows(7, 8), <[u8]>::to_vec);
}
