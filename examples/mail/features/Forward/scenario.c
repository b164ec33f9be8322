void setUp(void)
{
    original();
    if (__VERIFIER_nondet_int())
        bob.forwardTo = &carol;
}
