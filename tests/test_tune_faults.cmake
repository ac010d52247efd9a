# Linked as test_faults is, which is set up before it.
get_target_property(wrapping test_faults LINK_OPTIONS)
set_target_properties(test_tune_faults PROPERTIES LINK_OPTIONS "${wrapping}")
