//! R600's shaders, image attributes, and oldest processors.

mod running;

use crate::harness::{assembly, check_error, check_run, compile, launch, options, run};
use expect_test::expect;
use ranchero::Options;
use ranchero_rules::RuleFile;
use ranchero_simulator::{LaunchFile, Program};

const COMPUTE: &[&str] = &["cedar", "cypress", "cayman"];

#[test]
fn the_driver_is_told_of_a_kill() {
    assert!(
        assembly(include_str!("../goldens/r600/pixel_shader.ll"), &options("rv770")).contains("165900\n\t.long\t64\n")
    );
}

#[test]
fn rv670_and_rv770_add_and_multiply_doubles() {
    let ir = "define amdgpu_ps void @p(double inreg %a, float inreg %b) {
      %wide = fpext float %b to double
      %sum = call double @llvm.fmuladd(double %a, double %wide, double %a)
      %red = fptrunc double %sum to float
      %colour = insertelement <4 x float> poison, float %red, i32 0
      call void @llvm.r600.store.swizzle(<4 x float> %colour, i32 0, i32 0)
      ret void
    }";
    for text in ["rv670", "rv770"].map(|processor| assembly(ir, &options(processor))) {
        let slots = ["FLT32_TO_FLT64", "MUL_64", "ADD_64", "FLT64_TO_FLT32"].map(|name| text.matches(name).count());
        assert_eq!(slots, [2, 4, 2, 2], "{text}");
    }
}

#[test]
fn images_are_written_from_evergreen_on() {
    let ir = "define amdgpu_kernel void @k(<4 x i32> %texel, <4 x i32> %at) {
      call void @llvm.r600.rat.store.typed(<4 x i32> %texel, <4 x i32> %at, i32 2)
      ret void
    }";
    let arguments = r#"{"value": "i32", "data": [5, 6, 7, 8]}, {"value": "i32", "data": [0, 1, 0, 0]},
        {"buffer": "i32", "image": {"width": 1}},
        {"buffer": "i32", "image": {"width": 1, "height": 2}, "expect": [0, 0, 0, 0, 5, 6, 7, 8]}"#;
    check_run(COMPUTE, ir, 1, arguments);
    check_error(
        "rv670",
        ir,
        expect![[r#"
        error: rv670 has no instruction for `r600.rat.store.typed` (v4i32, v4i32, i32) -> void
         --> test.ll:2:7
          |
        2 |       call void @llvm.r600.rat.store.typed(<4 x i32> %texel, <4 x i32> %at, i32 2)
          |       ^^^^
          |
          = note: while compiling `k` for rv670
    "#]],
    );
}

#[test]
fn a_trap_ends_its_work_item_even_in_a_loop() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %all) {
    entry:
      %item = call i32 @llvm.r600.read.tidig.x()
      %p = getelementptr i32, ptr addrspace(1) %all, i32 %item
      br label %loop
    loop:
      %count = phi i32 [0, %entry], [%next, %go]
      %is_mine = icmp eq i32 %count, %item
      br i1 %is_mine, label %stop, label %go
    stop:
      call void @llvm.trap()
      br label %go
    go:
      %next = add i32 %count, 1
      store volatile i32 %next, ptr addrspace(1) %p
      %is_more = icmp ult i32 %next, 3
      br i1 %is_more, label %loop, label %end
    end:
      store i32 9, ptr addrspace(1) %p
      ret void
    }";
    check_run(COMPUTE, ir, 4, r#"{"buffer": "i32", "expect": [0, 1, 2, 9]}"#);
}

#[test]
fn reductions_run() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %p, <4 x float> %b) {
      %a = load <4 x float>, ptr addrspace(1) %p
      %first = call float @llvm.r600.dot4(<4 x float> %a, <4 x float> %b)
      %second = call float @llvm.r600.dot4(<4 x float> <float 2.0, float 3.0, float 4.0, float 5.0>, <4 x float> %a)
      %face = call <4 x float> @llvm.r600.cube(<4 x float> %a)
      store <4 x float> %face, ptr addrspace(1) %p
      %q = getelementptr float, ptr addrspace(1) %p, i32 4
      store float %first, ptr addrspace(1) %q
      %r = getelementptr float, ptr addrspace(1) %p, i32 5
      store float %second, ptr addrspace(1) %r
      ret void
    }";
    let arguments = r#"{"buffer": "f32", "data": [1, -3, 2, 4], "expect": [-2, 1, -6, 3, 4171, 21]},
        {"value": "f32", "data": [1, 10, 100, 1000]}"#;
    check_run(COMPUTE, ir, 1, arguments);
}

#[test]
fn both_kinds_of_getter_find_an_image_s_attributes() {
    let kernel = |getters: &str| {
        format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %first, i8 %gap, ptr addrspace(1) %second, ptr addrspace(1) %out) !kernel_arg_type !0 {{
               {getters}
               %sum = add i32 %height, %order
               store i32 %sum, ptr addrspace(1) %out
               ret void
             }}
             !0 = !{{!\"image2d_t\", !\"char\", !\"image3d_t\", !\"int*\"}}"
        )
    };
    let arguments = r#"{"image": {"width": 1, "height": 20}}, {"value": "i8", "data": [9]},
        {"image": {"depth": 3, "channel_order": 400}}, {"buffer": "i32", "expect": [420]}"#;
    let implicit = "%height = call i32 @llvm.AMDGPU.get.image.height.2d(ptr addrspace(1) %first)
        %order = call i32 @llvm.AMDGPU.get.image.channel.order.3d(ptr addrspace(1) %second)";
    check_run(COMPUTE, &kernel(implicit), 1, arguments);
    let inline = "%size = call [3 x i32] @llvm.OpenCL.image.get.size.2d(ptr addrspace(1) %first)
        %format = call [2 x i32] @llvm.OpenCL.image.get.format.3d(ptr addrspace(1) %second)
        %height = extractvalue [3 x i32] %size, 1
        %order = extractvalue [2 x i32] %format, 1";
    let launches = launch(1, arguments).replace(r#""args""#, r#""image_layout": "inline", "args""#);
    assert_eq!(run(&compile(&kernel(inline), &options("cypress")).bytes, &launches), Ok(()));
}

#[test]
fn widened_arguments_are_written_as_they_are_read() {
    let ir = "define amdgpu_kernel void @k(i8 %a, half %b, i16 %c, ptr addrspace(1) %out) {
      %x = sitofp i8 %a to float
      %y = fpext half %b to float
      %z = uitofp i16 %c to float
      %product = fmul float %x, %y
      %sum = fadd float %product, %z
      store float %sum, ptr addrspace(1) %out
      ret void
    }";
    let arguments = r#"{"value": "i8", "data": [-3]}, {"value": "f16", "data": [1.5]}, {"value": "u16", "data": [40000]},
        {"buffer": "f32", "expect": [39995.5]}"#;
    check_run(COMPUTE, ir, 1, arguments);
    for processor in ["cypress", "tahiti"] {
        let object = compile(ir, &Options { widen_kernel_arguments: true, ..options(processor) }).bytes;
        let (program, mut file) = (Program::load(&object).unwrap(), LaunchFile::parse(&launch(1, arguments)).unwrap());
        assert!(program.run(&file.launches[0]).error.is_some(), "{processor}");
        program.widen_arguments(&mut file);
        assert_eq!(program.run(&file.launches[0]).error, None, "{processor}");
    }
}

/// What R600 and R700 have no instruction for. Each computes `%r` from the integers `%a` and `%b`.
const BIT_OPERATIONS: &[&str] = &[
    "%r = call i32 @llvm.ctpop(i32 %a)",
    "%r = call i32 @llvm.ctlz(i32 %a, i1 false)",
    "%r = call i32 @llvm.cttz(i32 %a, i1 false)",
    "%r = call i32 @llvm.bitreverse(i32 %a)",
    "%r = call i32 @llvm.fshl(i32 %a, i32 %b, i32 %b)",
    "%r = call i32 @llvm.fshr(i32 %a, i32 %b, i32 7)",
    "%r = call i32 @llvm.amdgcn.ubfe(i32 %a, i32 %b, i32 %a)",
    "%r = call i32 @llvm.amdgcn.sbfe(i32 %a, i32 %b, i32 %a)",
    "%r = call i32 @llvm.amdgcn.sbfe(i32 %a, i32 3, i32 9)",
    "%x = bitcast i32 %a to float\n%y = bitcast i32 %b to float\n%z = call float @llvm.copysign(float %x, float %y)\n%r = bitcast float %z to i32",
    "%s = trunc i32 %a to i16\n%h = bitcast i16 %s to half\n%x = fpext half %h to float\n%y = call float @llvm.maxnum(float %x, float -1.0e6)\n%r = bitcast float %y to i32",
    "%m = and i32 %a, -1073741825\n%e = add i32 %m, 201326592\n%x = bitcast i32 %e to float\n%h = fptrunc float %x to half\n%s = bitcast half %h to i16\n%r = zext i16 %s to i32",
];

#[test]
fn the_oldest_processors_select_every_bit_operation() {
    for (operation, processor) in BIT_OPERATIONS.iter().zip(["r600", "r630", "rv670", "rv730"].into_iter().cycle()) {
        let ir = format!(
            "define amdgpu_ps void @p(i32 inreg %a, i32 inreg %b) {{
               {operation}
               %red = bitcast i32 %r to float
               %colour = insertelement <4 x float> poison, float %red, i32 0
               call void @llvm.r600.store.swizzle(<4 x float> %colour, i32 0, i32 0)
               ret void
             }}"
        );
        assert!(assembly(&ir, &options(processor)).contains("EXPORT"), "{operation}");
    }
}

/// Those processors run no kernels, so their rules are lent to one that does.
#[test]
fn the_oldest_processors_rules_agree_with_the_instructions() {
    let text = include_str!("../../backend-r600/rules/old_processors.rules").replace("!bit_fields", "true");
    let text = text.replace(": (", "_lent: (");
    let lent = Options {
        rule_files: vec![RuleFile { name: "lent.rules".into(), text: text.into() }],
        rule_trust: ranchero::RuleTrust::Trusted,
        disabled_rules: ["field", "funnel", "byte_swap", "sign_copy"].map(str::to_owned).into(),
        ..options("cypress")
    };
    let mut random = fastrand::Rng::with_seed(5);
    let word = |_| (random.u32(..) >> random.u32(..32) << random.u32(..32)) ^ random.u32(..2).wrapping_neg();
    let data: Vec<u32> = (0..2048).map(word).collect();
    let file = LaunchFile::parse(&launch(1024, &format!(r#"{{"buffer": "u32", "data": {data:?}}}"#))).unwrap();
    for operation in BIT_OPERATIONS {
        let ir = format!(
            "define amdgpu_kernel void @k(ptr addrspace(1) %all) {{
               %item = call i32 @llvm.r600.read.tidig.x()
               %p = getelementptr [2 x i32], ptr addrspace(1) %all, i32 %item
               %q = getelementptr i32, ptr addrspace(1) %p, i32 1
               %a = load i32, ptr addrspace(1) %p
               %b = load i32, ptr addrspace(1) %q
               {operation}
               store i32 %r, ptr addrspace(1) %p
               ret void
             }}"
        );
        let [expanded, native] = [&lent, &options("cypress")].map(|options| compile(&ir, options).bytes);
        assert!(expanded != native, "{operation}");
        let [expanded, native] =
            [expanded, native].map(|object| Program::load(&object).unwrap().run(&file.launches[0]));
        assert!(expanded.error.is_none() && expanded.buffers == native.buffers, "{operation}: {:?}", expanded.error);
    }
}
