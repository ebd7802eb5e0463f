
bool arch_may_be_in_syscall(const Registers *registers)
{
    (void)registers;
    return true;
}
