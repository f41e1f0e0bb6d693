/* What a microVM needs of this machine. Each failure names what to do. */
#ifndef WEIR_SANDBOX_MICROVM_H
#define WEIR_SANDBOX_MICROVM_H

#include "weir/proto/sandbox.h"

#define MICROVM_KERNEL_SCRIPT "guest-kernel" /* of config/system */

/* Looks on the PATH, and among the system's programs. */
char *microvm_find(const char *name, const char *package, struct error *err);
char *microvm_find_qemu(struct error *err);
char *microvm_find_virtiofsd(struct error *err);
int microvm_check_kvm(struct error *err);
int microvm_count_descriptors(uint64_t *out, struct error *err); /* that virtiofsd may have */
int microvm_choose_sizes(const struct config *config, struct vm_settings *out, struct error *err);

/* Checks all that, and the settings, and fills them in but for the kernel. */
int microvm_choose(const struct config *config, struct vm_settings *out, struct error *err);

#endif
