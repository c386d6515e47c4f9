sprat_test(plan sprat_plan)
