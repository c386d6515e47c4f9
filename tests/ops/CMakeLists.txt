sprat_test(ops sprat_test_helpers)
