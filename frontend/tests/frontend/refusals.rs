//! Invalid text, with the message and the place of each refusal.

use crate::lowered;
use expect_test::{Expect, expect};

fn check_all(texts: impl IntoIterator<Item = String>, expect: Expect) {
    expect.assert_eq(&texts.into_iter().map(|text| lowered(&text)).collect::<String>());
}

/// Each line is the body of a function.
fn check_bodies(lines: &str, expect: Expect) {
    let header = "define void @f(i32 %a, float %x, ptr %p, i1 %c, <2 x i32> %v)";
    check_all(lines.lines().map(|line| format!("{header} {{\n{line}\nret void }}")), expect);
}

/// Each line is a module.
fn check_modules(lines: &str, expect: Expect) {
    check_all(lines.lines().map(str::to_owned), expect);
}

#[test]
fn syntax() {
    check_bodies(
        "%b = ad i32 %a, 1
        %b = add i32 %a 1
        %b = add %a, 1
        %b = add i32 %a,
        %b = icmp oeq i32 %a, 1
        %b = load volatle i32, ptr %p
        %b = load i32, ptr %p, align 3
        %b = add i4096 0, 0
        %b = fadd fp128 undef, undef
        %b = store i32 0, ptr %p
        %b = select i1 %c, i32 %a
        %b = add i32 %a, 1, align 4",
        expect![[r#"
            at `ad i32 %a, 1`: expected an instruction, found `ad`
            at `1`: expected `,`, found `1`
            at `%a, 1`: the type `%a` is not defined
            at `ret void }`: expected a value, found `ret`
            at `oeq i32 %a,`: `icmp` has no such predicate
            at `volatle i32,`: `volatle` is not expected here
            at `align 3`: an alignment is a power of two, of at most 2^31
            at `i4096 0, 0`: an integer type has 1 to 2047 bits
            at `fp128 undef,`: `fp128` is not supported on AMD GPUs
            at `%b = store i`: this instruction has no result to name
            at `select i1 %c`: this instruction does not take 2 operands
            at `add i32 %a,`: this instruction cannot have an alignment or an address space
        "#]],
    );
}

#[test]
fn types() {
    check_bodies(
        "%b = add i64 %a, 1
        %b = add float %x, %x
        %b = fadd float %x, 1
        %b = fadd float %x, 0.1
        %b = fadd nsw float %x, %x
        %b = zext i32 %a to i16
        %b = bitcast ptr %p to i64
        %b = select i32 %a, i32 1, i32 2
        %b = load i32, i32 %a
        %b = load %T, ptr %p
        %b = getelementptr { i32 }, ptr %p, i32 0, i32 %a
        %b = getelementptr i32, ptr %p, i32 0, i32 0
        %b = extractvalue { i32 } undef, 1
        %b = shufflevector <2 x i32> %v, <2 x i32> %v, <1 x i32> <i32 4>
        %b = add <2 x i32> %v, <i32 1>
        %b = add <2 x i32> %v, <i32 1, i32 %a>
        %b = alloca i32
        ret i32 0",
        expect![[r#"
            at `%a, 1`: `%a` has the type `i32`, not `i64`
            at `%x, %x`: expected an integer or a vector of integers, but this has the type `float`
            at `1`: this is no constant of the type `float`
            at `0.1`: `float` cannot hold this number exactly
            at `fadd nsw flo`: this instruction cannot have these flags
            at `zext i32 %a`: `zext` cannot turn `i32` into `i16`
            at `bitcast ptr`: `bitcast` cannot turn `ptr` into `i64`
            at `%a, i32 1, i`: expected one `i1`, or one for each lane, but this has the type `i32`
            at `%a`: expected a pointer, but this has the type `i32`
            at `%T, ptr %p`: the type `%T` is not defined
            at `%a`: expected a constant `i32` that numbers a field of `{ i32 }`
            at `0`: `i32` has no members to index
            at `1`: `{ i32 }` has no such member
            at `4>`: expected `poison` or a lane below 4
            at `<i32 1>`: `<2 x i32>` has 2 elements, but this has 1
            at `%a>`: a constant cannot hold a local value
            at `alloca i32`: an `alloca` must be in private memory, `addrspace(5)`
            at `0`: expected `void`, but this has the type `i32`
        "#]],
    );
}

#[test]
fn names_and_control_flow() {
    check_bodies(
        "%b = add i32 %missing, 1
        %a = add i32 1, 1
        %5 = add i32 1, 1 %3 = add i32 1, 1
        %b = add i32 %b, 1
        br i1 %c, label %l, label %m l: %b = add i32 1, 1 br label %m m: %d = add i32 %b, 1
        %b = add i32 1, 1 next:
        entry: br label %entry
        br label %a
        e: br i1 %c, label %l, label %m l: br label %m m: %b = phi i32 [ 1, %l ]
        e: br label %l l: %b = phi i32 [ 1, %l ]
        e: br i1 %c, label %l, label %l l: %b = phi i32 [ 1, %e ], [ 2, %e ]
        e: br label %l l: %b = add i32 1, 1 %d = phi i32 [ 1, %e ]
        switch i8 0, label %l [ i8 -1, label %l i8 255, label %l ] l:
        ret void dead: %b = add i32 %d, 1 %d = fadd float %x, %x
        call void @g()
        store i32 0, ptr %p, !tbaa !9",
        expect![[r#"
            at `%missing, 1`: `%missing` is not defined
            at `a = add i32`: `%a` is defined twice
            at `3 = add i32`: numbers must increase, so this must be `%6` or above
            at `%b, 1`: the definition of `%b` does not dominate this use
            at `%b, 1`: the definition of `%b` does not dominate this use
            at `next:`: the block before this does not end with `br`, `switch`, `ret` or `unreachable`
            at `%entry`: nothing may branch to the entry block
            at `%a`: expected the label of a block
            at `phi i32 [ 1,`: a phi needs one entry for each of the 2 edges into its block; this has 1
            at `1, %l ]`: this entry's block does not branch to the phi's block
            at `2, %e ]`: the phi has another value for this block already
            at `phi i32 [ 1,`: a phi must stand at the top of its block
            at `255, label %`: the switch has this case already
            at `%d, 1 %d = f`: `%d` has the type `float`, not `i32`
            at `@g()`: `@g` is not defined or declared
            at `!9`: the metadata `!9` is not defined
        "#]],
    );
}

#[test]
fn atomics_and_calls() {
    check_bodies(
        r#"%b = load atomic i32, ptr %p release, align 4
        store atomic i32 0, ptr %p seq_cst
        %b = atomicrmw fadd ptr %p, i32 1 monotonic
        %b = atomicrmw add ptr %p, i24 1 monotonic
        %b = cmpxchg ptr %p, i32 0, i32 1 acquire
        fence syncscope("cosmos") acquire
        call void @llvm.amdgcn.no.such.thing()
        %b = call i32 @llvm.smax.i32(i32 %a)
        %b = call i32 @llvm.smax.i32(i32 %a, float %x)
        %b = call float @llvm.amdgcn.workitem.id.x()
        %b = call i32 @llvm.ctlz.i32(i32 %a, i1 %c)
        %b = call float @llvm.amdgcn.image.load.2d.f32.i32(i32 1, i32 %a, <8 x i32> undef, i32 0, i32 0)
        call void (i32) %p(float %x)
        call void (...) %p(i32 1)
        call void asm "", "=v"()
        call void %p() syncscope("agent") acquire
        store ptr @llvm.trap, ptr %p"#,
        expect![[r#"
            at `load atomic`: an atomic load needs `atomic`, an alignment, and an ordering other than `release` or `acq_rel`
            at `store atomic`: an atomic store needs `atomic`, an alignment, and an ordering other than `acquire` or `acq_rel`
            at `1 monotonic`: expected a float, but this has the type `i32`
            at `atomicrmw ad`: an atomic operation needs a type of 1, 2, 4 or 8 bytes
            at `cmpxchg ptr`: `cmpxchg` needs two orderings other than `unordered`, and the second cannot be `release` or `acq_rel`
            at `syncscope("c`: AMD GPUs have no synchronisation scope "cosmos"
            at `@llvm.amdgcn`: the intrinsic `llvm.amdgcn.no.such.thing` is unknown, or is not supported
            at `@llvm.smax.i`: `llvm.smax` takes 2 arguments, not 1
            at `%x)`: `llvm.smax` does not take `float` here
            at `@llvm.amdgcn`: `llvm.amdgcn.workitem.id.x` does not give `float`
            at `%c)`: this argument of `llvm.ctlz` must be a constant
            at `@llvm.amdgcn`: `llvm.amdgcn.image.load.2d` takes 6 arguments, not 5
            at `%x)`: expected `i32`, but this has the type `float`
            at `%p(i32 1)`: calls with a variable number of arguments are not supported
            at `asm "", "=v"`: the constraints name 1 outputs and 0 inputs, which the call does not have
            at `syncscope("a`: `syncscope` is no attribute or calling convention
            at `@llvm.trap,`: `@llvm.trap` has no address
        "#]],
    );
}

#[test]
fn modules() {
    check_modules(
        r#"define void @f() { ret void
        define void @f() { }
        define void @f() { ret void } define void @f() { ret void }
        define amdgpu_kernel i32 @k() { ret i32 0 }
        define amdgpu_kernel void @k() { call void @k() ret void }
        define amdgpu_kernl void @k() { ret void }
        declare internal void @f()
        declare void @f(float zeroext)
        @g = global i32
        @g = internl global i32 0
        @g = global [2 x i32] [i32 1]
        @g = addrspace(3) global i32 0
        @g = addrspace(1) global i32 0 @h = global ptr @g
        @a = alias i32, ptr @a
        %T = type { %T }
        %T = type { %U }
        !0 = !{!1}
        source_filename = "never ends
        ret void"#,
        expect![[r#"
            at `{ ret void`: no `}` closes this function
            at `}`: a function's body needs at least one block
            at `@f() { ret v`: `@f` is defined twice
            at `@k() { ret i`: a kernel must return `void`
            at `@k() ret voi`: a kernel or shader cannot be called
            at `amdgpu_kernl`: this calling convention is not supported
            at `@f()`: a declaration must be external
            at `zeroext)`: these attributes do not fit the type `float`
            at `@g = global`: this needs an initialiser
            at `internl glob`: `internl` says nothing about a variable
            at `[i32 1]`: `[2 x i32]` has 2 elements, but this has 1
            at `0`: local memory cannot be initialised: use `undef` or `poison`
            at `@g`: `@g` has the type `ptr addrspace(1)`, not `ptr`
            at `@a = alias i`: an alias must lead to a definition
            at `%T = type {`: this type contains itself, or is nested more than 128 deep
            at `%U }`: the type `%U` is not defined
            at `!1}`: the metadata `!1` is not defined
            at `"never ends`: no `"` closes this string
            at `ret void`: expected a definition or declaration, found `ret`
        "#]],
    );
}

#[test]
fn attribute_words() {
    check_modules(
        r#"define amdgp_kernel void @f() { ret void }
        define internal private void @f() { ret void }
        define void @f(ptr nounwind %p) { ret void }
        define void @f(i32 nonnull %a) { ret void }
        define void @f(ptr captures(nne) %p) { ret void }
        define void @f(i32 range(i64 0, 2) %a) { ret void }
        define void @f(ptr addrspace() %p) { ret void }
        define noundef void @f() { ret void }
        define void @f() optnone { ret void }
        define void @f() comdat { ret void }
        define amdgpu_kernel void @f(ptr addrspace(5) byref(i32) %p) { ret void }
        define void @f() { call void @f() nounwnd ret void }
        define void @f() { call void asm sideefect "", ""() ret void }
        @g = global i8 0, align 2097152
        attributes #0 = { memory(argmem read) }
        declare void @f(ptr readnone readonly)
        declare range(i8 , 2) i8 @f()
        attributes #0 = { memory(reed) }
        attributes #0 = { "denormal-fp-math"="preserve_sign" }"#,
        expect![[r#"
            at `amdgp_kernel`: `amdgp_kernel` is no attribute or calling convention
            at `private void`: a function has one linkage, one visibility and one calling convention
            at `nounwind %p)`: `nounwind` cannot stand here
            at `nonnull %a)`: these attributes do not fit the type `i32`
            at `captures(nne`: these are not the arguments that `captures` takes here
            at `range(i64 0,`: these are not the arguments that `range` takes here
            at `addrspace()`: `addrspace` is no attribute or calling convention
            at `noundef void`: these attributes do not fit the type `void`
            at `@f() optnone`: `optnone` needs `noinline`, and excludes `optsize` and `minsize`
            at `comdat { ret`: this COMDAT is not defined
            at `ptr addrspac`: a kernel takes a value in memory as `ptr addrspace(4) byref`, not on a stack
            at `nounwnd ret`: `nounwnd` is no attribute or calling convention
            at `sideefect ""`: expected `sideeffect`, or the text of the assembly
            at `@g = global`: a symbol may be aligned to at most 1048576 bytes
            at `memory(argme`: these are not the arguments that `memory` takes here
            at `ptr readnone`: two of these attributes exclude each other
            at `range(i8 , 2`: these are not the arguments that `range` takes here
            at `memory(reed)`: these are not the arguments that `memory` takes here
            at `"preserve_si`: expected one of ieee, preserve-sign, positive-zero, dynamic
        "#]],
    );
}

#[test]
fn declarations_and_metadata() {
    check_modules(
        r#"declare i64 @llvm.ctpop.i32(i32) define void @f() { call i32 @llvm.ctpop.i32(i32 0) ret void }
        @llvm.used = appending global [1 x ptr] [ptr @gone], section "llvm.metadata"
        target datalayout = "e-p:64:64-A"
        !llvm.module.flags = !{!0, !0} !0 = !{i32 1, !"wchar_size", i32 4}
        !0 = !{i32 2.5}
        target datalayout = "e-v16"
        declare void @2nd()
        define void @f() { call amdgpu_kernel void @llvm.trap() ret void }
        define void @f() { load i8, ptr null, !tbaa !0 ret void } !0 = !{!1, !1, i64 0, i64 2} !1 = !{!"char", !{}}
        define void @f() { fdiv float 1.0, 3.0, !fpmath !0 ret void } !0 = !{double 2.5}
        define void @f() { add i32 1, 3, !fpmath !0 ret void } !0 = !{float 2.5}
        define void @f() { load i8, ptr null, !range !0 ret void } !0 = !{i32 0, i32 2}
        define void @f() { load i8, ptr null, !nonnull !0 ret void } !0 = !{}
        define void @f() { load i8, ptr null, !noalias !0 ret void } !0 = !{!0}
        define void @f() { load i8, ptr null, !tbaa !0 ret void } !0 = !{!1, !1, i64 0} !1 = !{!"char", !1}"#,
        expect![[r#"
            at `@llvm.ctpop.`: `llvm.ctpop.i32` is declared with other types than this call has
            at `@gone], sect`: `@gone` is not defined or declared
            at `"e-p:64:64-A`: `A` is no entry of a data layout
            at `!0} !0 = !{i`: a module flag needs a behaviour from 1 to 8, and a name of its own
            at `2.5}`: this is no constant of the type `i32`
            at `"e-v16"`: `v16` is no entry of a data layout
            at `@2nd()`: a name that begins with a digit needs quotes
            at `@llvm.trap()`: an intrinsic is no kernel or shader
            at `!tbaa !0 ret`: `!tbaa` needs a memory access, and a tag whose scalar type leads to a root
            at `!fpmath !0 r`: `!fpmath` needs a floating-point result, and one positive `float`
            at `!fpmath !0 r`: `!fpmath` needs a floating-point result, and one positive `float`
            at `!range !0 re`: `!range` needs a load or call of an integer, and pairs of different bounds of its type
            at `!nonnull !0`: `!nonnull` needs a load of a pointer, and an empty node
            at `!noalias !0`: `!noalias` needs a list of scopes, each with its domain
            at `!tbaa !0 ret`: `!tbaa` needs a memory access, and a tag whose scalar type leads to a root
        "#]],
    );
}

#[test]
fn order_of_keywords_and_empty_groups() {
    check_modules(
        r#"define dso_local internal void @f() { ret void }
        define amdgpu_kernel protected void @f() { ret void }
        define noundef fastcc i32 @f() { ret i32 0 }
        define dso_local dso_local void @f() { ret void }
        define void @f() nounwind local_unnamed_addr { ret void }
        @v = internal private addrspace(1) global i32 0
        define void @f() "frame-pointer" { ret void }
        define void @f() { fence syncscope("agent" "agent") acquire ret void }
        attributes #0 = { }
        target triple = "amdgcn-amd-amdhsa" !llvm.module.flags = !{!0} !0 = !{i32 1, !"amdhsa_code_object_version", i32 6}"#,
        expect![[r#"
            at `internal voi`: this keyword must come before the one in front of it, and only once
            at `protected vo`: this keyword must come before the one in front of it, and only once
            at `fastcc i32 @`: this keyword must come before the one in front of it, and only once
            at `dso_local vo`: this keyword must come before the one in front of it, and only once
            at `local_unname`: this keyword must come before the one in front of it, and only once
            at `private addr`: a variable has one linkage, which comes first
            at `"frame-point`: expected one of none, non-leaf, non-leaf-no-reserve, reserved, all
            at `syncscope("a`: AMD GPUs have no synchronisation scope "agent" "agent"
            at `{ }`: an attribute group needs an attribute
            at `!0} !0 = !{i`: the code object version must be 400, 500 or 600
        "#]],
    );
}

#[test]
fn debug_nodes_are_lists_of_fields_that_name_defined_nodes() {
    check_modules(
        r#"!0 = !DILocation(line: 3, scope: !1)
        !0 = !DILocation(line: 3 scope: !0)
        !0 = !DILocation(line: , scope: !0)
        !0 = !DILocation(3, scope: !0)
        !0 = !DILocation(line: 3,)
        !0 = !DIBasicType(name: "a" "b")
        !0 = !DISubprogram(flags: DIFlagPrototyped |, retainedNodes: !{!0})
        !0 = !DISubprogram(retainedNodes: !{!0, !2})"#,
        expect![[r#"
            at `!1)`: the metadata `!1` is not defined
            at `scope: !0)`: expected `,` or `)`
            at `, scope: !0)`: expected a value
            at `3, scope: !0`: expected a field, such as `line:`
            at `)`: expected a field, such as `line:`
            at `"b")`: expected `,` or `)`
            at `, retainedNo`: expected a value
            at `!2})`: the metadata `!2` is not defined
        "#]],
    );
    let valid = r#"@g = addrspace(1) global i32 0
        !0 = !DIGlobalVariableExpression(var: !1, expr: !DIExpression(DW_OP_constu, 1, DW_OP_swap))
        !1 = !DITemplateValueParameter(name: "x, y: (!9", flags: A | B, low: -1, value: ptr addrspace(1) @g, type: null)
        !2 = !GenericDINode(operands: {!0, !"s"}, extraData: <2 x i8> <i8 1, i8 2>, empty: !{}, text: !"t")
        !3 = distinct !DIAssignID()
        !4 = !DIExpression(DIOpArg(0, ptr addrspace(5)), DIOpDeref(<2 x i32>), DIOpConstant(i8 1), DIOpAdd())"#;
    assert_eq!(lowered(valid), "");
}

#[test]
fn debug_records_and_repeated_flags() {
    check_bodies(
        "#dbg_value(i32 %a, !{}, !DIExpression() !{})
        #dbg_value(-1, !{}, !DIExpression(), !{})
        #dbg_value(i32 %a, , !DIExpression(), !{})
        #dbg_value(i32 %a, !{}, !DIExpression(DW_OP_constu, , DW_OP_swap), !{})
        #dbg_label(!3, !{})
        #dbg_valu(i32 %a, !{}, !DIExpression(), !{})
        %b = add nsw nuw nsw i32 %a, 1",
        expect![[r#"
            at `!{})`: expected `,` or `)`
            at `-1, !{}, !DI`: expected a value
            at `, !DIExpress`: expected a value
            at `, DW_OP_swap`: expected a value
            at `!3, !{})`: the metadata `!3` is not defined
            at `#dbg_valu(i3`: expected an instruction, found `#dbg_valu`
            at `nsw i32 %a,`: this flag is given twice
        "#]],
    );
}
