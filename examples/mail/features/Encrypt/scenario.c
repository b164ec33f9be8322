void setUp(void)
{
    original();
    bob.hasKey = __VERIFIER_nondet_int() != 0;
    carol.hasKey = __VERIFIER_nondet_int() != 0;
}
