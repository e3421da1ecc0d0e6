//! What is known of a module before any body is parsed.

use expect_test::{Expect, expect};
use ranchero_frontend::Source;
use ranchero_ir::{Initializer, Module};

fn check(text: &str, show: impl Fn(&Module) -> Vec<String>, expect: Expect) {
    expect.assert_eq(&(show(Source::read(text, None).unwrap().module()).join("\n") + "\n"));
}

#[test]
fn initializers_become_bytes_and_addresses() {
    let show = |module: &Module| {
        let lines = module.variables.iter().map(|variable| {
            let content = match &variable.initializer {
                Initializer::Data { bytes, addresses } => format!("{bytes:02x?} {addresses:?}"),
                other => format!("{other:?}"),
            };
            format!("{} {}/{} {content}", variable.symbol.name, variable.size, variable.symbol.align)
        });
        lines.collect()
    };
    check(
        r#"@padded = addrspace(4) constant { i8, i24, half } { i8 -1, i24 66051, half 1.0 }
        @packed = addrspace(4) constant <{ i8, <4 x i3> }> <{ i8 1, <4 x i3> <i3 1, i3 2, i3 7, i3 undef> }>
        @"a \22name\22" = addrspace(1) global [3 x i8] c"a\\\00"
        @zero = addrspace(1) global [2 x float] [float 0.0, float 0.0]
        @shared = addrspace(3) global [8 x i32] poison, align 16
        @outside = external addrspace(1) global i64
        @second = alias i8, ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @zero, i64 4)
        @pointer = addrspace(1) global ptr addrspacecast (ptr addrspace(1) getelementptr (i8, ptr addrspace(1) @second, i64 1) to ptr)
        @none = addrspace(1) global ptr addrspace(3) addrspacecast (ptr null to ptr addrspace(3))
        @llvm.used = appending global [1 x ptr addrspace(1)] [ptr addrspace(1) @zero], section "llvm.metadata""#,
        show,
        expect![[r#"
            padded 12/4 [ff, 00, 00, 00, 03, 02, 01, 00, 00, 3c, 00, 00] []
            packed 3/1 [01, d1, 01] []
            a "name" 3/1 [61, 5c, 00] []
            zero 8/4 Zero
            shared 32/16 None
            outside 8/8 None
            pointer 8/8 [00, 00, 00, 00, 00, 00, 00, 00] [AddressInData { offset: 0, bytes: 8, symbol: "zero", addend: 5 }]
            none 4/4 [ff, ff, ff, ff] []
        "#]],
    );
}

#[test]
fn headers_know_their_references_without_a_parse() {
    let show = |module: &Module| {
        let lines = module.functions.iter().map(|header| {
            let (name, indirect, taken) = (&header.symbol.name, header.has_indirect_call, header.is_address_taken);
            format!("{name}: {:?}, indirect {indirect}, taken {taken}", header.references)
        });
        lines.chain([format!("{:?}", module.constructors)]).collect()
    };
    check(
        r#"@llvm.global_ctors = appending global [1 x { i32, ptr, ptr }] [{ i32, ptr, ptr } { i32 7, ptr @start, ptr null }]
        declare void @leaf()
        define void @start() { ret void }
        define void @direct() {
          call void @leaf() ; call void @commented() }
          call void asm "; call @quoted }", ""()
          call void @llvm.trap()
          ret void
        }
        define void @indirect(ptr %call) { store ptr @direct, ptr %call call void %call() ret void }"#,
        show,
        expect![[r#"
            leaf: [], indirect false, taken false
            start: [], indirect false, taken true
            direct: ["leaf", "llvm.trap"], indirect false, taken true
            indirect: ["direct"], indirect true, taken false
            [(7, "start")]
        "#]],
    );
}

#[test]
fn kernels_carry_their_metadata() {
    let show = |module: &Module| {
        let (header, versions) = (&module.functions[0], (module.code_object_version, module.opencl_version));
        vec![format!("{:?}\n{:?}\n{:?}\n{versions:?}", header.signature, header.attributes, header.arguments)]
    };
    check(
        r#"%opencl.image2d_t = type opaque
        define protected amdgpu_kernel void @k(%opencl.image2d_t addrspace(1)* noalias align 16 %image, ptr addrspace(4) byref([3 x i16]) align 8 %0)
            #0 !kernel_arg_type !0 !reqd_work_group_size !1 !vec_type_hint !2 { ret void }
        attributes #0 = { norecurse memory(argmem: read) "amdgpu-flat-work-group-size"="1,64" "denormal-fp-math-f32"="preserve-sign,preserve-sign" }
        !llvm.module.flags = !{!3}
        !opencl.ocl.version = !{!4}
        !0 = !{!"image2d_t", !"S"} !1 = !{i32 8, i32 8, i32 1} !2 = !{<4 x i16> poison, i32 0}
        !3 = !{i32 1, !"amdhsa_code_object_version", i32 600} !4 = !{i32 1, i32 2}"#,
        show,
        expect![[r#"
            Signature { convention: Kernel, params: [Param { parts: [Part { ty: p1, offset: 0 }], size: 8, align: 8, pointee_align: 16, flags: ParamFlags(NOALIAS) }, Param { parts: [Part { ty: p4, offset: 0 }], size: 6, align: 8, pointee_align: 8, flags: ParamFlags(BYREF) }], result: Param { parts: [], size: 0, align: 1, pointee_align: 1, flags: ParamFlags(0x0) } }
            Attributes { float_mode: FloatMode { flush_f32: true, flush_f16_f64: false }, is_noinline: false, is_always_inline: false, is_norecurse: true, is_optnone: false, work_group_size: Some((1, 64)), required_work_group_size: Some([8, 8, 1]), work_group_size_hint: None, vector_type_hint: Some("ushort4"), strings: [("amdgpu-flat-work-group-size", "1,64"), ("denormal-fp-math-f32", "preserve-sign,preserve-sign")] }
            [ArgumentInfo { name: Some("image"), type_name: Some("image2d_t"), base_type_name: None, access: None, qualifiers: None, pointee_name: Some("opencl.image2d_t") }, ArgumentInfo { name: None, type_name: Some("S"), base_type_name: None, access: None, qualifiers: None, pointee_name: None }]
            (Some(6), Some((1, 2)))
        "#]],
    );
}
