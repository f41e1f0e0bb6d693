#include "vm.h"
#include "weir/sys/versioned.h"

int vm_plan_save(const char *path, const struct vm_plan *plan, struct error *err)
{
    AUTO_DOC struct doc *json = shape_encode(vm_plan_shape(), plan);
    return versioned_save(path, RECORD_FORMAT(VM_PLAN_VERSION), json, DURABLE_ACROSS_KILL, err);
}

int vm_plan_load(const char *path, struct vm_plan *out, struct error *err)
{
    AUTO_DOC struct doc *json = versioned_load(path, RECORD_FORMAT(VM_PLAN_VERSION), err);
    return json ? DECODE(vm_plan, json, out, err) : -1;
}
