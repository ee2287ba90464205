#include "arch/arch.h"
#define syscall_name_of arch_x86_64.syscall_name
