//! Probes of the intrinsics: lanes, images, formats and the like.

use super::{LANES, Probe, STRIDE, TYPES, number_at};

/// The dword at that place of a lane's input. The image's texels are the input's first, one for each lane.
fn word(lane: usize) -> u64 {
    number_at(lane * STRIDE, 4)
}

fn texel(lane: usize, channel: usize) -> u64 {
    number_at(16 * lane + 4 * channel, 4)
}

const PRELUDE: &str = "%is_odd = trunc i32 %lane to i1
  %other = xor i32 %lane, 1
  %scaled = shl nuw i32 %other, 2
  %hidden_one = or i32 %hidden_zero, 1
  %texels = load <8 x i32>, ptr addrspace(4) %image
  %filter = load <4 x i32>, ptr addrspace(4) %sampler
  %column = uitofp i32 %lane to float
  %x = fadd float %column, 0.5
  %address = ptrtoint ptr addrspace(1) %in to i64
  %words = insertelement <2 x i64> <i64 0, i64 2110701548086272>, i64 %address, i32 0
  %buffer = bitcast <2 x i64> %words to <4 x i32>
  %target = ptrtoint ptr addrspace(1) %work to i64
  %target_words = insertelement <2 x i64> %words, i64 %target, i32 0
  %scratch = bitcast <2 x i64> %target_words to <4 x i32>
  %offset = shl i32 %lane, 6
  %slot = getelementptr i32, ptr addrspace(3) @local, i32 %lane";

type Row = (&'static str, fn(usize) -> u64);

/// Lines apart by `;` that define `%r`, and its value in each lane. `$` stands for `@llvm.amdgcn.`.
const ROWS: &[Row] = &[
    ("%r = call i32 $readfirstlane.i32(i32 %own)", |_| word(0)),
    ("%r = call i32 $readfirstlane.i32(i32 %one)", |_| 1),
    ("%r = call i32 $readlane.i32(i32 %own, i32 %one)", |_| word(1)),
    ("%r = call i32 $readlane.i32(i32 %own, i32 %hidden_one)", |_| word(1)),
    (
        "%f = uitofp i32 %one to float; %i = fptoui float %f to i32; %r = call i32 $readlane.i32(i32 %own, i32 %i)",
        |_| word(1),
    ),
    (
        "%f = uitofp i32 %one to float; %i = bitcast float %f to i32; %r = call i32 asm \"s_mov_b32 $0, $1\", \"=s,s\"(i32 %i)",
        |_| 0x3f80_0000,
    ),
    ("%r = call i32 $writelane.i32(i32 %one, i32 2, i32 %own)", |lane| if lane == 2 { 1 } else { word(lane) }),
    ("%b = call i64 $ballot.i64(i1 %is_odd); %r = trunc i64 %b to i32", |_| 0b1010),
    ("%r = call i32 $ballot.i32(i1 %is_odd)", |_| 0b1010),
    ("%m = zext i32 %one to i64; %c = call i1 $inverse.ballot.i64(i64 %m); %r = zext i1 %c to i32", |lane| {
        (lane == 0).into()
    }),
    ("%c = icmp eq i32 %lane, 2; %q = call i1 $wqm.vote(i1 %c); %r = zext i1 %q to i32", |_| 1),
    ("%r = call i32 $mbcnt.lo(i32 5, i32 %one)", |lane| [1, 2, 2, 3][lane]),
    ("%r = call i32 $mbcnt.hi(i32 5, i32 %one)", |_| 1),
    ("%r = call i32 $ds.swizzle(i32 %own, i32 32795)", |lane| word(3 - lane)),
    ("%r = call i32 $ds.bpermute(i32 %scaled, i32 %own)", |lane| word(lane ^ 1)),
    ("%a = add nuw i32 %hidden_zero, 8; %r = call i32 $ds.bpermute(i32 %a, i32 %own)", |_| word(2)),
    ("%r = call i32 $ds.permute(i32 %scaled, i32 %own)", |lane| word(lane ^ 1)),
    ("%r = call i32 $update.dpp.i32(i32 %lane, i32 %own, i32 273, i32 15, i32 15, i1 false)", |lane| {
        lane.checked_sub(1).map_or(0, word)
    }),
    (
        "%d = call i32 $update.dpp.i32(i32 poison, i32 %own, i32 273, i32 15, i32 15, i1 true); %r = xor i32 %d, %lane",
        |lane| lane.checked_sub(1).map_or(0, word) ^ lane as u64,
    ),
    (
        "%d = call i32 $update.dpp.i32(i32 -1, i32 %own, i32 274, i32 15, i32 15, i1 false); %r = and i32 %d, %other",
        |lane| lane.checked_sub(2).map_or(u64::MAX, word) & (lane as u64 ^ 1),
    ),
    ("%r = call i32 $udot4(i32 %own, i32 258, i32 %lane, i1 false)", |lane| {
        2 * (word(lane) & 255) + (word(lane) >> 8 & 255) + lane as u64
    }),
    (
        "%w = zext i32 %own to i64; %q = call i64 $qsad.pk.u16.u8(i64 %w, i32 0, i64 1); %l = trunc i64 %q to i32; %r = and i32 %l, 65535",
        |lane| (0..4).map(|byte| word(lane) >> (8 * byte) & 255).sum::<u64>() + 1,
    ),
    (
        "%z = uitofp i32 %hidden_zero to float; %l = call float $log.clamp.f32(float %z); %r = bitcast float %l to i32",
        |_| 0xff7f_ffff,
    ),
    ("call void $s.sleep(i32 1); call void $s.setreg(i32 2177, i32 %one); %r = call i32 $s.getreg(i32 2177)", |_| 1),
    (
        "call void $s.dcache.inv(); call void $buffer.wbinvl1(); %p = call i64 $s.getpc(); %l = trunc i64 %p to i32; %r = and i32 %l, 3",
        |_| 0,
    ),
    ("call void $buffer.wbinvl1.vol(); %r = or i32 %own, 0", word),
    ("call void $buffer.wbinvl1.sc(); %r = or i32 %own, 0", word),
    (
        "%v = call <4 x i32> $image.load.1d.v4i32.i32(i32 15, i32 %lane, <8 x i32> %texels, i32 0, i32 0); %r = extractelement <4 x i32> %v, i32 2",
        |lane| texel(lane, 2),
    ),
    (
        "%v = call <3 x i32> $image.load.1d.v3i32.i32(i32 13, i32 %lane, <8 x i32> %texels, i32 0, i32 0); \
         %a = extractelement <3 x i32> %v, i32 0; %b = extractelement <3 x i32> %v, i32 2; %r = sub i32 %a, %b",
        |lane| texel(lane, 0).wrapping_sub(texel(lane, 3)),
    ),
    (
        "%s = call {<4 x i32>, i32} $image.load.1d.sl_v4i32i32s.i32(i32 15, i32 %lane, <8 x i32> %texels, i32 1, i32 0); \
         %v = extractvalue {<4 x i32>, i32} %s, 0; %a = extractelement <4 x i32> %v, i32 1; \
         %b = extractvalue {<4 x i32>, i32} %s, 1; %r = add i32 %a, %b",
        |lane| texel(lane, 1),
    ),
    (
        "%v = call <4 x float> $image.sample.lz.1d.v4f32.f32(i32 15, float %x, <8 x i32> %texels, <4 x i32> %filter, i1 true, i32 0, i32 0); \
         %a = extractelement <4 x float> %v, i32 3; %r = bitcast float %a to i32",
        |lane| texel(lane, 3),
    ),
    (
        "%s = call {<4 x float>, i32} $image.sample.lz.1d.sl_v4f32i32s.f32(i32 15, float %x, <8 x i32> %texels, <4 x i32> %filter, i1 true, i32 1, i32 0); \
         %v = extractvalue {<4 x float>, i32} %s, 0; %f = extractelement <4 x float> %v, i32 2; %a = bitcast float %f to i32; \
         %b = extractvalue {<4 x float>, i32} %s, 1; %r = add i32 %a, %b",
        |lane| texel(lane, 2),
    ),
    (
        "%v = call <4 x float> $image.getlod.1d.v4f32.f32(i32 3, float %x, <8 x i32> %texels, <4 x i32> %filter, i1 true, i32 0, i32 0); \
         %a = extractelement <4 x float> %v, i32 0; %r = fptoui float %a to i32",
        |_| 0,
    ),
    (
        "%a = call i32 $image.atomic.add.1d.i32.i32(i32 7, i32 %lane, <8 x i32> %texels, i32 0, i32 0); \
         %r = call i32 $image.atomic.add.1d.i32.i32(i32 0, i32 %lane, <8 x i32> %texels, i32 0, i32 0)",
        |lane| texel(lane, 0) + 7,
    ),
    (
        "%v = call <2 x i32> $raw.buffer.load.format.v2i32(<4 x i32> %buffer, i32 %offset, i32 0, i32 0); %r = extractelement <2 x i32> %v, i32 1",
        |lane| number_at(lane * STRIDE + 4, 4),
    ),
    ("%r = call i32 $raw.tbuffer.load.i32(<4 x i32> %buffer, i32 %offset, i32 0, i32 65, i32 0)", |lane| {
        word(lane) & 255
    }),
    (
        "call void $raw.tbuffer.store.i32(i32 %own, <4 x i32> %scratch, i32 %offset, i32 0, i32 68, i32 0); \
         %r = call i32 $raw.buffer.load.i32(<4 x i32> %scratch, i32 %offset, i32 0, i32 0)",
        word,
    ),
    ("%r = call i32 $s.buffer.load.i32(<4 x i32> %buffer, i32 64, i32 0)", |_| word(1)),
    ("%a = shl i32 %one, 7; %r = call i32 $s.buffer.load.i32(<4 x i32> %buffer, i32 %a, i32 0)", |_| word(2)),
    (
        "%v = call <8 x i32> $s.buffer.load.v8i32(<4 x i32> %buffer, i32 %offset, i32 0); %r = extractelement <8 x i32> %v, i32 5",
        |lane| number_at(lane * STRIDE + 20, 4),
    ),
    (
        "call void $raw.buffer.load.lds(<4 x i32> %buffer, ptr addrspace(3) @local, i32 4, i32 %offset, i32 0, i32 0, i32 0); \
         %r = load volatile i32, ptr addrspace(3) %slot",
        word,
    ),
    (
        "%p = getelementptr i8, ptr addrspace(1) %in, i32 %offset; \
         call void $global.load.lds(ptr addrspace(1) %p, ptr addrspace(3) @local, i32 4, i32 0, i32 0); \
         %r = load volatile i32, ptr addrspace(3) %slot",
        word,
    ),
    (
        "%z = zext i32 %offset to i64; %a = add i64 %address, %z; %h = zext i32 %hidden_zero to i64; %x64 = xor i64 %a, %h; \
         %p = inttoptr i64 %x64 to ptr addrspace(1); %r = load i32, ptr addrspace(1) %p",
        word,
    ),
    (
        "%halves = bitcast i64 %address to <2 x i32>; %l = extractelement <2 x i32> %halves, i32 0; %s = add nuw i32 %l, 64; \
         %v = insertelement <2 x i32> %halves, i32 %s, i32 0; %a = bitcast <2 x i32> %v to i64; \
         %p = inttoptr i64 %a to ptr addrspace(4); %r = load i32, ptr addrspace(4) %p",
        |_| word(1),
    ),
    (
        "%w = zext i32 %own to i64; %q = call <4 x i32> $mqsad.u32.u8(i64 %w, i32 256, <4 x i32> <i32 0, i32 0, i32 70000, i32 0>); \
         %r = extractelement <4 x i32> %q, i32 2",
        |lane| (word(lane) >> 24).abs_diff(1) + 70000,
    ),
];

const R600_PRELUDE: &str = "%column = uitofp i32 %lane to float
  %direction = insertelement <4 x float> <float 5.0, float 0.0, float -8.0, float 2.0>, float %column, i32 1";

const R600_ROWS: &[Row] = &[
    // A product with an argument, less the same with a copy of the argument that is hidden.
    (
        "%w = ptrtoint ptr addrspace(1) %work to i32; %m = mul i32 %lane, %w; %s = shl i32 %m, 3; \
         %h = xor i32 %w, %hidden_zero; %e = mul i32 %hidden_lane, 8; %t = mul i32 %e, %h; %r = sub i32 %s, %t",
        |_| 0,
    ),
    (
        "%f = call float @llvm.r600.dot4(<4 x float> %direction, <4 x float> <float 1.0, float 10.0, float -2.0, float 100.0>); \
         %r = fptoui float %f to i32",
        |lane| 221 + 10 * lane as u64,
    ),
    // The coordinates on the face, twice the major axis, and the face's number, as digits.
    (
        "%c = call <4 x float> @llvm.r600.cube(<4 x float> %direction); \
         %f = call float @llvm.r600.dot4(<4 x float> %c, <4 x float> <float -1.0, float -10.0, float -100.0, float 10000.0>); \
         %r = fptoui float %f to i32",
        |lane| 51650 + lane as u64,
    ),
];

pub(super) fn kernels(is_r600: bool) -> impl Iterator<Item = Probe> {
    let (prelude, rows) = if is_r600 { (R600_PRELUDE, R600_ROWS) } else { (PRELUDE, ROWS) };
    rows.iter().map(move |&(code, wanted)| {
        let code = expand(code);
        let name = code.split("@llvm.").nth(1).and_then(|call| call.split('(').next());
        let mut probe = Probe::new(name.unwrap_or("plain instructions").to_owned());
        probe.declarations = format!("@local = internal addrspace(3) global [{LANES} x i32] undef\n");
        let own = probe.operand("i32", 0, false);
        probe.line(format!("%own = or i32 {own}, 0\n  {prelude}"));
        probe.line(code);
        probe.expect(TYPES[4], "%r", |lane| wanted(lane).to_le_bytes().to_vec());
        probe.has_image = !is_r600;
        probe
    })
}

pub(super) fn expand(code: &str) -> String {
    code.replace("; ", "\n  ")
        .replace(" $", " @llvm.amdgcn.")
        .replace("@llvm.amdgcn.0", "$0")
        .replace("@llvm.amdgcn.1", "$1")
}
