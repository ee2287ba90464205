/* noted_return.S: an awaited return comes here, with the guest pc in r10, and with r10 and rcx spilled. The results
 * of the commonest calls are logged without a stop, as undated events. No flag changes. */
#include "guest/abi/abi.h"

#define FIELD(number) [r11 + 12 + 8 * number]

.intel_syntax noprefix

/* Leaves rcx at 0. */
.macro forget_call
    mov ecx, 0
    mov gs:[THREAD_NOTED_CALL], rcx
    mov gs:[THREAD_AWAITED], rcx
.endm

.macro close_event header
    mov dword ptr [r11], \header
    mov qword ptr [r11 + 4], 0
    lea r11, FIELD(4)
    jmp enter_table
.endm

.text

.Llocked: /* struct sync_return_event */
    forget_call
    mov qword ptr FIELD(0), LOCKED_CALL
    mov FIELD(1), rax
    mov FIELD(3), rcx
    mov rcx, gs:[THREAD_NOTED_CALL + CALL_ARGUMENTS]
    mov FIELD(2), rcx
    close_event LOCKED_HEADER

.globl enter_return
.hidden enter_return
enter_return:
    mov rcx, gs:[THREAD_NOTED_CALL]
    jrcxz .Lstop
    mov rcx, gs:[THREAD_NOTED_CALL + CALL_RETURN_PC]
    not rcx
    lea rcx, [rcx + r10 + 1]
    jrcxz 1f
.Lstop:
    jmp enter_awaited
.Lis_lock:
    jmp .Llocked
1:  movzx ecx, byte ptr gs:[THREAD_NOTED_CALL + CALL_RESULT_EVENT]
    jrcxz .Lstop
    lea ecx, [rcx - RESULT_OF_LOCK]
    jrcxz .Lis_lock
    mov rcx, gs:[THREAD_HEAP_IS_PLAIN]
    jrcxz .Lstop
    mov rcx, rax
    jrcxz .Lstop
    forget_call /* struct allocation_event */
    mov FIELD(0), rax
    mov rcx, gs:[THREAD_NOTED_CALL + CALL_ARGUMENTS + 8]
    mov FIELD(1), rcx
    movzx ecx, byte ptr gs:[THREAD_NOTED_CALL + CALL_RESULT_EVENT]
    lea ecx, [rcx - RESULT_OF_ALLOCATOR]
    mov FIELD(2), rcx
    mov FIELD(3), r10
    close_event ALLOCATED_HEADER

.section .note.GNU-stack, "", @progbits
