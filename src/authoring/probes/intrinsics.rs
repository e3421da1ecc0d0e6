//! Probes of the GCN intrinsics: lanes, images, formats, exports and the like.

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
];

pub(super) fn kernels() -> impl Iterator<Item = Probe> {
    ROWS.iter().map(|&(code, wanted)| {
        let name = code.split('$').nth(1).and_then(|call| call.split('(').next()).unwrap_or_default();
        let mut probe = Probe::new(name.to_owned());
        probe.declarations = format!("@local = internal addrspace(3) global [{LANES} x i32] undef\n");
        let own = probe.operand("i32", 0, false);
        probe.line(format!("%own = or i32 {own}, 0\n  {PRELUDE}"));
        probe.line(expand(code));
        probe.expect(TYPES[4], "%r", |lane| wanted(lane).to_le_bytes().to_vec());
        probe.has_image = true;
        probe
    })
}

fn expand(code: &str) -> String {
    code.replace("; ", "\n  ")
        .replace(" $", " @llvm.amdgcn.")
        .replace("@llvm.amdgcn.0", "$0")
        .replace("@llvm.amdgcn.1", "$1")
}

/// A pixel shader at the barycentric place (0.5, 0.25) of an attribute that is 1 + 2i + 4j, and what it must export.
const SHADERS: &[(&str, &[(&str, u32)])] = &[
    (
        "%a = call float $interp.p1(float %i, i32 0, i32 0, i32 %m); %b = call float $interp.p2(float %a, float %j, i32 0, i32 0, i32 %m); \
         %c = call float $interp.mov(i32 1, i32 0, i32 0, i32 %m); \
         call void $exp.f32(i32 0, i32 13, float %b, float %a, float %c, float undef, i1 true, i1 true)",
        &[("mrt0.x", 0x4040_0000), ("mrt0.z", 0x4080_0000), ("mrt0.w", 0)],
    ),
    (
        "%a = call float $interp.p1.f16(float %i, i32 0, i32 0, i1 false, i32 %m); \
         %b = call half $interp.p2.f16(float %a, float %j, i32 0, i32 0, i1 false, i32 %m); \
         %v = insertelement <2 x half> zeroinitializer, half %b, i32 0; \
         call void $exp.compr.v2f16(i32 1, i32 3, <2 x half> %v, <2 x half> %v, i1 true, i1 true)",
        &[("mrt1.xy", 0x4200)],
    ),
    (
        "%v = call <2 x half> $cvt.pkrtz(float %i, float %j); \
         call void $exp.compr.v2f16(i32 0, i32 12, <2 x half> zeroinitializer, <2 x half> %v, i1 true, i1 true)",
        &[("mrt0.zw", 0x3400_3800)],
    ),
];

pub fn shaders() -> impl Iterator<Item = super::Case> {
    SHADERS.iter().map(|&(code, exports)| {
        let header = "define amdgpu_ps void @k(i32 inreg %m, <2 x float> %ij) {
  %i = extractelement <2 x float> %ij, i32 0
  %j = extractelement <2 x float> %ij, i32 1";
        let place = [[0.5; 64], [0.25; 64]].concat();
        let shader = serde_json::json!({"vgprs": [{"buffer": "f32", "data": place}], "attributes": [[1.0, 2.0, 4.0]]});
        let launch = serde_json::json!({"launches": [{"name": "shader", "kernel": "k", "shader": shader, "args": [{"value": "u32", "data": [0]}]}]});
        let module = format!("{header}\n  {}\n  ret void\n}}\n", expand(code));
        super::Case { name: format!("the export of {}", exports[0].0), module, launch: launch.to_string(), exports }
    })
}
