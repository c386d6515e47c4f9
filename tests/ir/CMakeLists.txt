sprat_test(ir sprat_test_helpers)
