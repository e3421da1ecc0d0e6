//! Division, shifts and conversions of long integers, which passes and rules expand, on every pair of edge values.

use crate::harness::check_run;

/// Two integers of `bits` bits, and two floats that fit that width whether it is signed or not.
struct Row {
    bits: u32,
    a: u128,
    b: u128,
    single: f32,
    double: f64,
}

impl Row {
    fn signed(&self, value: u128) -> i128 {
        (value << (128 - self.bits)) as i128 >> (128 - self.bits)
    }

    /// The kernel divides by one where the quotient would be undefined.
    fn signed_operands(&self) -> (i128, i128) {
        let (a, b) = (self.signed(self.a), self.signed(self.b));
        (a, if b == 0 || b == -1 && self.a == 1 << (self.bits - 1) { 1 } else { b })
    }

    fn amount(&self) -> u128 {
        self.b & u128::from(self.bits - 1)
    }
}

/// Lines apart by `;` that define `%r`, of the type `T`.
type Operation = (&'static str, fn(&Row) -> u128);

const OPERATIONS: &[Operation] = &[
    ("%r = udiv T %a, %divisor", |row| row.a / row.b.max(1)),
    ("%r = urem T %a, %divisor", |row| row.a % row.b.max(1)),
    ("%r = sdiv T %a, %signed_divisor", |row| (row.signed_operands().0 / row.signed_operands().1) as u128),
    ("%r = srem T %a, %signed_divisor", |row| (row.signed_operands().0 % row.signed_operands().1) as u128),
    ("%r = shl T %a, %amount", |row| row.a << row.amount()),
    ("%r = lshr T %a, %amount", |row| row.a >> row.amount()),
    ("%r = ashr T %a, %amount", |row| (row.signed(row.a) >> row.amount()) as u128),
    ("%f = uitofp T %a to float; %i = bitcast float %f to i32; %r = zext i32 %i to T", |row| {
        (row.a as f32).to_bits().into()
    }),
    ("%f = sitofp T %a to float; %i = bitcast float %f to i32; %r = zext i32 %i to T", |row| {
        (row.signed(row.a) as f32).to_bits().into()
    }),
    (
        "%f = uitofp T %a to double; %v = insertelement <LANES x double> zeroinitializer, double %f, i32 0; \
      %r = bitcast <LANES x double> %v to T",
        |row| (row.a as f64).to_bits().into(),
    ),
    (
        "%f = sitofp T %a to double; %v = insertelement <LANES x double> zeroinitializer, double %f, i32 0; \
      %r = bitcast <LANES x double> %v to T",
        |row| (row.signed(row.a) as f64).to_bits().into(),
    ),
    ("%r = fptosi float %single to T", |row| row.single as i128 as u128),
    ("%r = fptosi double %double to T", |row| row.double as i128 as u128),
    ("%f = call float @llvm.fabs.f32(float %single); %g = fadd float %f, %f; %r = fptoui float %g to T", |row| {
        (2.0 * row.single.abs()) as u128
    }),
    ("%f = call double @llvm.fabs.f64(double %double); %g = fadd double %f, %f; %r = fptoui double %g to T", |row| {
        (2.0 * row.double.abs()) as u128
    }),
];

const PRELUDE: &str = "define amdgpu_kernel void @k(ptr addrspace(1) %outs, ptr addrspace(1) %ins) {
    %id = call i32 @llvm.amdgcn.workitem.id.x()
    %in = getelementptr [48 x i8], ptr addrspace(1) %ins, i32 %id
    %out = getelementptr [ROWS x T], ptr addrspace(1) %outs, i32 %id
    %second = getelementptr i8, ptr addrspace(1) %in, i32 16
    %third = getelementptr i8, ptr addrspace(1) %in, i32 32
    %fourth = getelementptr i8, ptr addrspace(1) %in, i32 40
    %a = load T, ptr addrspace(1) %in
    %b = load T, ptr addrspace(1) %second
    %double = load double, ptr addrspace(1) %third
    %single = load float, ptr addrspace(1) %fourth
    %is_zero = icmp eq T %b, 0
    %divisor = select i1 %is_zero, T 1, T %b
    %is_least = icmp eq T %a, LEAST
    %is_minus_one = icmp eq T %b, -1
    %overflows = and i1 %is_least, %is_minus_one
    %signed_divisor = select i1 %overflows, T 1, T %divisor
    %amount = and T %b, LIMIT
";

/// The ends of the range and of each dword, shifts by about a dword, and ties of both float types with their neighbours.
fn edges(bits: u32) -> Vec<u128> {
    let (top, ones) = (1u128 << (bits - 1), u128::MAX >> (128 - bits));
    let ties =
        [24, 53].into_iter().flat_map(|digits| [top | top >> digits, top >> 1 | top >> digits | top >> 1 >> digits]);
    let centres = [1, 32, 1 << 32, 1 << (bits - 32), top, ones - 1].into_iter().chain(ties);
    let mut edges: Vec<u128> = centres.flat_map(|centre| [centre - 1, centre, centre + 1]).collect();
    edges.sort_unstable();
    edges.dedup();
    edges
}

fn kernel(bits: u32) -> String {
    let mut text = PRELUDE.to_owned();
    for (index, (lines, _)) in OPERATIONS.iter().enumerate() {
        let lines = format!(
            "{lines}; %p = getelementptr T, ptr addrspace(1) %out, i32 {index}; store T %r, ptr addrspace(1) %p; "
        );
        // Each operation's own values have names of one letter.
        for word in lines.split_inclusive([' ', ',', ';', ')']) {
            let is_own = word.len() == 3 && word.starts_with('%') && !"ab".contains(&word[1..2]);
            text +=
                &if is_own { word.replace('%', &format!("%n{index}.")) } else { word.to_owned() }.replace(';', "\n");
        }
    }
    let numbers = [
        ("LANES", (bits / 64).into()),
        ("ROWS", OPERATIONS.len() as i128),
        ("LEAST", i128::MIN >> (128 - bits)),
        ("LIMIT", (bits - 1).into()),
    ];
    let text = numbers.iter().fold(text, |text, (word, number)| text.replace(word, &number.to_string()));
    text.replace('T', &format!("i{bits}")) + "ret void\n}"
}

fn check_width(bits: u32) {
    let (edges, mut input, mut expected) = (edges(bits), Vec::new(), Vec::new());
    let dwords = |value: u128, bits: u32| (0..bits / 32).map(move |at| (value >> (32 * at)) as u32);
    for (index, (a, b)) in (0u32..).zip(edges.iter().flat_map(|&a| edges.iter().map(move |&b| (a, b)))) {
        // Each power of two in turn, the float below the next, and one between; and the same negated.
        let (power, kind) = (2f64.powi((index / 6 % (bits + 1)) as i32 - 2), index as usize % 3);
        let sign = if index % 2 == 0 { 1.0 } else { -1.0 };
        let double = sign * [power, (2.0 * power).next_down(), 1.75 * power][kind];
        let single = sign as f32 * [power as f32, (2.0 * power as f32).next_down(), 1.75 * power as f32][kind];
        let floats = u128::from(double.to_bits()) | u128::from(single.to_bits()) << 64;
        input.extend([a, b, floats].into_iter().flat_map(|value| dwords(value, 128)));
        let row = Row { bits, a, b, single, double };
        expected.extend(OPERATIONS.iter().flat_map(|(_, model)| dwords(model(&row), bits)));
    }
    let arguments = format!(
        r#"{{"buffer": "u32", "count": {}, "expect": {expected:?}}}, {{"buffer": "u32", "data": {input:?}}}"#,
        expected.len()
    );
    check_run(&["gfx600", "gfx900", "cypress"], &kernel(bits), edges.len().pow(2) as u32, &arguments);
}

#[test]
fn edges_of_64_bits() {
    check_width(64);
}

#[test]
fn edges_of_128_bits() {
    check_width(128);
}
