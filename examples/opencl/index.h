#define KERNEL kernel __attribute__((reqd_work_group_size(64, 1, 1))) void

static uint index(void) { return __builtin_amdgcn_workgroup_id_x() * 64 + __builtin_amdgcn_workitem_id_x(); }
