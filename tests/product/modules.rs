//! What is decided after the passes: LDS addresses, callees' inputs, long branches, data, constructors and metadata.

use crate::harness::{GCN, assembly, check_error, check_run, compile, launch, options, run};
use expect_test::expect;
use ranchero::{Options, OutputKind};

const SHARED_LOCALS: &str = "
    @shared = internal addrspace(3) global [3 x i32] undef
    @own = internal addrspace(3) global [8 x i32] undef
    @dynamic = external addrspace(3) global [0 x i32]
    define internal void @fill() noinline {
      store volatile i32 1, ptr addrspace(3) @shared
      store volatile i32 20, ptr addrspace(3) @dynamic
      ret void
    }
    define amdgpu_kernel void @other() { call void @fill()  ret void }
    define amdgpu_kernel void @alone() { store volatile i32 0, ptr addrspace(3) @own  ret void }
    define void @unreached() { store volatile i32 0, ptr addrspace(3) @own  ret void }
    define amdgpu_kernel void @k(ptr addrspace(1) %out) {
      store volatile i32 300, ptr addrspace(3) @own
      call void @fill()
      %a = load volatile i32, ptr addrspace(3) @shared
      %b = load volatile i32, ptr addrspace(3) @dynamic
      %c = load volatile i32, ptr addrspace(3) @own
      %ab = add i32 %a, %b
      %sum = add i32 %ab, %c
      store i32 %sum, ptr addrspace(1) %out
      ret void
    }";

#[test]
fn a_callee_finds_its_lds_at_one_address_in_every_kernel() {
    let output = compile(SHARED_LOCALS, &options("gfx900"));
    let sizes: Vec<_> = output.kernels.iter().map(|kernel| (kernel.name.as_str(), kernel.lds_bytes)).collect();
    assert_eq!(sizes, [("other", 48), ("alone", 32), ("k", 48)]);
    let launch = launch(1, r#"{"buffer": "i32", "count": 1, "expect": [321]}"#);
    run(&output.bytes, &launch.replace(r#""args""#, r#""dynamic_local": 4, "args""#)).unwrap();
}

#[test]
fn too_much_lds_is_refused() {
    let ir = "@big = addrspace(3) global [40000 x i8] undef\ndefine amdgpu_kernel void @k() { store i8 0, ptr addrspace(3) @big ret void }";
    check_error(
        "gfx600",
        ir,
        expect![[r#"
        error: `k` needs 40000 bytes of local memory, and the limit is 32768
         --> test.ll:2:1
          |
        2 | define amdgpu_kernel void @k() { store i8 0, ptr addrspace(3) @big ret void }
          | ^^^^^^
    "#]],
    );
}

#[test]
fn inputs_reach_a_callee_through_others() {
    let ir = "
        declare i32 @llvm.amdgcn.workitem.id.x()
        define internal i32 @inner() noinline { %id = call i32 @llvm.amdgcn.workitem.id.x()  ret i32 %id }
        define internal i32 @outer() noinline { %id = call i32 @inner()  ret i32 %id }
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %id = call i32 @outer()
          %at = getelementptr i32, ptr addrspace(1) %out, i32 %id
          store i32 %id, ptr addrspace(1) %at
          ret void
        }";
    check_run(GCN, ir, 3, r#"{"buffer": "i32", "count": 3, "expect": [0, 1, 2]}"#);
}

const POINTERS_IN_DATA: &str = "
    @numbers = addrspace(1) global [3 x i32] [i32 1, i32 2, i32 3]
    @hidden = internal addrspace(1) global i32 40
    @zeros = weak addrspace(1) global [100 x i32] zeroinitializer
    @pointers = addrspace(4) constant [2 x ptr addrspace(1)]
      [ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @numbers, i64 2), ptr addrspace(1) @hidden]
    define amdgpu_kernel void @k(ptr addrspace(1) %out, i32 %one) {
      %p = load volatile ptr addrspace(1), ptr addrspace(4) @pointers
      %at = getelementptr ptr addrspace(1), ptr addrspace(4) @pointers, i32 %one
      %q = load ptr addrspace(1), ptr addrspace(4) %at
      %a = load i32, ptr addrspace(1) %p
      %b = load i32, ptr addrspace(1) %q
      %c = load i32, ptr addrspace(1) getelementptr (i32, ptr addrspace(1) @zeros, i64 99)
      %ab = add i32 %a, %b
      %sum = add i32 %ab, %c
      store i32 %sum, ptr addrspace(1) %out
      ret void
    }";

#[test]
fn pointers_in_data_are_relocated_in_objects_and_code_objects() {
    let arguments = r#"{"buffer": "i32", "count": 1, "expect": [43]}, {"value": "i32", "data": [1]}"#;
    check_run(GCN, POINTERS_IN_DATA, 1, arguments);
    let loadable = compile(POINTERS_IN_DATA, &Options { output: OutputKind::Loadable, ..options("gfx900") });
    run(&loadable.bytes, &launch(1, arguments)).unwrap();
}

#[test]
fn constructors_get_a_kernel_that_runs_them_by_priority() {
    let ir = "
        @state = internal addrspace(1) global i32 0
        @llvm.global_ctors = appending addrspace(1) global [2 x { i32, ptr, ptr }]
          [{ i32, ptr, ptr } { i32 200, ptr @second, ptr null }, { i32, ptr, ptr } { i32 100, ptr @first, ptr null }]
        define internal void @first() { store i32 64, ptr addrspace(1) @state  ret void }
        define internal void @second() {
          %state = load i32, ptr addrspace(1) @state
          %has_run = icmp eq i32 %state, 64
          br i1 %has_run, label %right, label %wrong
        right:
          store volatile i32 0, ptr addrspace(1) inttoptr (i64 64 to ptr addrspace(1))
          ret void
        wrong:
          ret void
        }";
    assert!(assembly(ir, &options("gfx900")).contains(".kind: init"));
    // A constructor has no way to report but a fault, which it causes only after the other has run.
    let object = compile(ir, &Options { output: OutputKind::Loadable, ..options("gfx900") }).bytes;
    let fault = run(&object, &launch(1, "").replace(r#""k""#, r#""amdgcn.device.init""#)).unwrap_err();
    assert!(fault.contains("global_store_dword"), "{fault}");
}

/// A branch too long for its field, in each direction, under a divergent condition.
#[test]
fn a_loop_and_a_skip_span_more_code_than_a_branch_can() {
    // Each line takes two words, and a branch reaches 32,767.
    let padding = r"v_add_f32 $0, 0x4b000001, $0\0A".repeat(17_000);
    let ir = format!(
        r#"declare i32 @llvm.amdgcn.workitem.id.x()
        define amdgpu_kernel void @k(ptr addrspace(1) %out) {{
        entry:
          %id = call i32 @llvm.amdgcn.workitem.id.x()
          br label %loop
        loop:
          %round = phi i32 [ 0, %entry ], [ %next, %join ]
          %sum = phi i32 [ 0, %entry ], [ %new, %join ]
          %takes_part = icmp ult i32 %round, %id
          br i1 %takes_part, label %long, label %join
        long:
          %unused = call float asm sideeffect "{padding}", "=v"()
          %more = add i32 %sum, 10
          br label %join
        join:
          %new = phi i32 [ %sum, %loop ], [ %more, %long ]
          %next = add i32 %round, 1
          %again = icmp ult i32 %next, 4
          br i1 %again, label %loop, label %done
        done:
          %at = getelementptr i32, ptr addrspace(1) %out, i32 %id
          store i32 %new, ptr addrspace(1) %at
          ret void
        }}"#
    );
    check_run(&["gfx900"], &ir, 3, r#"{"buffer": "i32", "count": 3, "expect": [0, 10, 20]}"#);
}

#[test]
fn a_bare_kernel_reads_the_launch_sizes_as_on_r600() {
    let ir = "define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          %size = call i32 @llvm.r600.read.local.size.x()
          store i32 %size, ptr addrspace(1) %out
          ret void
        }";
    let bare = Options { triple: Some("amdgcn--".into()), ..options("tonga") };
    run(&compile(ir, &bare).bytes, &launch(5, r#"{"buffer": "i32", "count": 1, "expect": [5]}"#)).unwrap();
    check_error(
        "tonga",
        ir,
        expect![[r#"
        error: on GCN, only a kernel for `amdgcn--` has `llvm.r600.read.local.size.x`; elsewhere the sizes are in the dispatch packet
         --> test.ll:1:1
          |
        1 | define amdgpu_kernel void @k(ptr addrspace(1) %out) {
          | ^^^^^^
    "#]],
    );
}
