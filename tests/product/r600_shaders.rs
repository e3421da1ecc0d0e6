//! R600's shaders, image attributes, and oldest processors.

use crate::harness::{assembly, check_code, check_error, check_run, compile, launch, options, run};
use expect_test::expect;
use ranchero::Options;
use ranchero_rules::RuleFile;
use ranchero_simulator::{LaunchFile, Program};

const COMPUTE: &[&str] = &["cedar", "cypress", "cayman"];

#[test]
fn a_vertex_shader_calls_the_fetch_shader_and_swizzles_its_exports() {
    let ir = "define amdgpu_vs void @v(<4 x float> inreg %ids, <4 x float> inreg %at) {
      %flat = shufflevector <4 x float> %at, <4 x float> <float 0.0, float 1.0, float poison, float poison>, <4 x i32> <i32 1, i32 1, i32 4, i32 5>
      %part = shufflevector <4 x float> %at, <4 x float> poison, <4 x i32> <i32 3, i32 poison, i32 0, i32 poison>
      call void @llvm.r600.store.swizzle(<4 x float> %flat, i32 60, i32 1)
      call void @llvm.r600.store.stream.output(<4 x float> %at, i32 8, i32 2, i32 6)
      call void @llvm.r600.store.swizzle(<4 x float> %part, i32 0, i32 2)
      ret void
    }";
    check_code(
        "rs880",
        ir,
        expect![[r#"
        v:
          CALL_FS
          EXPORT T1.YY01
          EXPORT T1 ; MEM_STREAM2 T1._YZ, 8
          EXPORT T1.W_X_
          CF_END
    "#]],
    );
}

#[test]
fn a_pixel_shader_samples_and_ends_a_clause_at_a_kill() {
    let ir = "define amdgpu_ps void @p(<4 x float> inreg %at) {
      %face = call <4 x float> @llvm.r600.cube(<4 x float> %at)
      %texel = call <4 x float> @llvm.r600.texc(<4 x float> %face, i32 0, i32 -2, i32 0, i32 3, i32 1, i32 1, i32 1, i32 0, i32 0)
      %weights = load <4 x float>, ptr addrspace(9) inttoptr (i32 1024 to ptr addrspace(9))
      %light = call float @llvm.r600.dot4(<4 x float> %texel, <4 x float> %weights)
      call void @llvm.r600.kill(float %light)
      %dark = fsub float 1.0, %light
      %colour = insertelement <4 x float> zeroinitializer, float %dark, i32 0
      call void @llvm.r600.store.swizzle(<4 x float> %colour, i32 0, i32 0)
      ret void
    }";
    check_code(
        "rv770",
        ir,
        expect![[r#"
        p:
          ALU 3, @8, KC0[], KC1[]
          TEX 0 @6
          ALU 4, @12, KC0[CB1:64-96], KC1[]
          ALU 0, @17, KC0[], KC1[]
          EXPORT T0.X000
          CF_END
          Fetch clause starting at 6:
            TEX_SAMPLE_C T0.XYZW, T0.XYZW RID:3 SID:1 CT:NNUU
          ALU clause starting at 8:
            CUBE   T0.X, T0.Z, T0.Y,  
            CUBE   T0.Y, T0.Z, T0.X,  
            CUBE   T0.Z, T0.X, T0.Z,  
            CUBE * T0.W, T0.Y, T0.Z,  
          ALU clause starting at 12:
            DOT4   T0.X, T0.X, KC0[0].X,  
            DOT4   T0.Y (MASKED), T0.Y, KC0[0].Y,  
            DOT4   T0.Z (MASKED), T0.Z, KC0[0].Z,  
            DOT4 * T0.W (MASKED), T0.W, KC0[0].W,  
            KILLGT * T0.W (MASKED), 0.0, PV.X,  
          ALU clause starting at 17:
            ADD * T0.X, 1.0, -T0.X,  
    "#]],
    );
    assert!(assembly(ir, &options("rv770")).contains("165900\n\t.long\t64\n"), "the driver is told of the kill");
}

#[test]
fn the_last_export_is_never_in_a_branch() {
    let ir = "define amdgpu_ps void @p(<4 x float> inreg %colour) {
      %red = extractelement <4 x float> %colour, i32 0
      %is_lit = fcmp ogt float %red, 0.5
      br i1 %is_lit, label %lit, label %end
    lit:
      call void @llvm.r600.store.swizzle(<4 x float> %colour, i32 0, i32 0)
      br label %end
    end:
      ret void
    }";
    check_code(
        "turks",
        ir,
        expect![[r#"
        p:
          ALU_PUSH_BEFORE 0, @6, KC0[], KC1[]
          JUMP @4 POP:1
          EXPORT T0.XYZW
          POP @4 POP:1
          EXPORT T0.____
          CF_END
          ALU clause starting at 6:
            PRED_SETGT * ExecMask,Pred,PredicateBit (MASKED), T0.X, 0.5,  
    "#]],
    );
}

#[test]
fn a_constant_buffer_is_fetched_by_rows_where_the_index_varies() {
    let ir = "define amdgpu_gs void @g(<4 x i32> inreg %ids) {
      %index = extractelement <4 x i32> %ids, i32 0
      %p = getelementptr <4 x float>, ptr addrspace(11) null, i32 %index
      %row = load <4 x float>, ptr addrspace(11) %p
      call void @llvm.r600.store.swizzle(<4 x float> %row, i32 0, i32 2)
      ret void
    }";
    check_code(
        "rv710",
        ir,
        expect![[r#"
        g:
          ALU 1, @6, KC0[], KC1[]
          VTX_TC 0 @4
          EXPORT T0.XYZW
          CF_END
          Fetch clause starting at 4:
            VTX_READ_eg T0.XYZW, T0.W, 0, #3
          ALU clause starting at 6:
            AND_INT * T0.W, T0.X, literal.x,  
          268435455(2.524355e-29), 0(0.000000e+00)
    "#]],
    );
}

#[test]
fn the_first_processors_index_registers_in_their_own_way() {
    let ir = "define amdgpu_ps void @p(<4 x i32> inreg %ids, float inreg %value) {
      %array = alloca [8 x float], addrspace(5)
      %to = extractelement <4 x i32> %ids, i32 0
      %from = extractelement <4 x i32> %ids, i32 1
      %p = getelementptr float, ptr addrspace(5) %array, i32 %to
      %q = getelementptr float, ptr addrspace(5) %array, i32 %from
      store float %value, ptr addrspace(5) %p
      %red = load float, ptr addrspace(5) %q
      %colour = insertelement <4 x float> poison, float %red, i32 0
      call void @llvm.r600.store.swizzle(<4 x float> %colour, i32 0, i32 0)
      ret void
    }";
    check_code(
        "r630",
        ir,
        expect![[r#"
        p:
          ALU 7, @3, KC0[], KC1[]
          EXPORT T0.X___
          CF_END
          ALU clause starting at 3:
            AND_INT   T0.Z, T0.Y, literal.x,  
            AND_INT * T0.W (MASKED), T0.X, literal.x,  
          1073741823(2.000000e+00), 0(0.000000e+00)
            MOVA_GPR_INT * AR.x (MASKED), PV.W,  
            MOV * T(2 + AR.x).W+, T1.X,  
            NOP * T0.X (MASKED),  
            MOVA_GPR_INT * AR.x (MASKED), T0.Z,  
            MOV * T0.X, T(2 + AR.x).W+,  
    "#]],
    );
    assert!(assembly(ir, &options("rv670")).contains("MOVA_INT"));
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
fn an_image_is_written_through_its_rat() {
    let ir = "define amdgpu_kernel void @k(<4 x i32> %texel, <4 x i32> %at) {
      call void @llvm.r600.rat.store.typed(<4 x i32> %texel, <4 x i32> %at, i32 2)
      ret void
    }";
    check_code(
        "cayman",
        ir,
        expect![[r#"
        k:
          ALU 7, @3, KC0[CB0:0-32], KC1[]
          MEM_RAT STORE_TYPED RAT(2) T1, T0
          CF_END
          ALU clause starting at 3:
            MOV   T0.X, KC0[3].Y,  
            MOV   T0.Y, KC0[3].Z,  
            MOV   T0.Z, KC0[3].W,  
            MOV * T1.W, KC0[3].X,  
            MOV   T1.X, KC0[2].Y,  
            MOV * T0.W, KC0[4].X,  
            MOV   T1.Y, KC0[2].Z,  
            MOV * T1.Z, KC0[2].W,  
    "#]],
    );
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
