struct email {
    const char *signature;
};
