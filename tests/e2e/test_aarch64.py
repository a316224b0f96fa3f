"""The known-answer tests again, on the aarch64 build under qemu-user.

Left out is what the emulator cannot do: exec, robust mutexes, faults raised again, a ledger past its first chunk,
stopping its own hidden thread, and exact CPU times. So is what needs other allocators or interpreters built for it.
"""
import importlib

import pytest
import variants
from emulator import EmulatedBox, crossed
from harness import LIBRARY
from test_wrappers import assert_versions_are_glibc_s

pytestmark = pytest.mark.slow

CHOSEN = {
    "heap": """each_function_is_recorded_once_under_its_own_name sampling_every_byte_is_exact pvalloc sized_frees
        each_operator_new each_operator_delete failed_new_calls_the_handler_and_throws
        realloc_is_a_free_and_an_allocation_at_its_own_stack failed_calls_change_nothing_and_realloc_to_zero_frees
        sizes_of_zero_and_past_32_bits peak_is_one_moment peak_of_several_threads_is_within_its_stated_bound
        temporary_means_freed_before_the_next_allocation blocks_freed_by_another_thread_stay_the_allocating_thread_s
        threads_reuse_each_other_s_addresses allocator_that_takes_a_mutex_and_calls_itself""",
    "stacks": """every_stack_agrees_with_libunwind stack_goes_on_through_a_signal_handler deep_stack_is_whole
        stack_past_the_depth_is_marked_as_cut fibers_whose_stacks_are_unmapped
        caller_with_no_unwind_table_and_a_junk_frame_pointer""",
    "locks": """acquisitions_and_waits_are_counted locks_are_named_by_symbol_or_by_origin reused_address_is_a_new_lock
        convoy_of_three_blames_the_culprit_and_not_the_victims holder_that_waits_for_a_second_lock_is_blamed_there
        readers_share_the_blame condition_wait_is_neither_hold_time_nor_lock_wait
        stuck_threads_show_what_they_hold_and_wait_for""",
    "threads": """pthread_getattr_np_first_thing smallest_stack the_last_name_is_shown cancelled_in_a_wait
        cancellation_points_stay_where_they_were main_leaves_by_pthread_exit exit_while_threads_allocate""",
    "signals": "dispositions_look_untouched leaving_a_wait_by_siglongjmp",
    "signal_stacks": """samples_need_none_of_the_host_s_stack a_sample_in_a_handler_has_the_whole_stack
        signals_of_both_kinds_in_any_order""",
    "endings": "exit write_to_a_closed_pipe",
    "processes": "failed_exec_changes_nothing fork_while_threads_allocate daemon_s_profile_is_where_it_started",
    "mappings": "what_is_left random_calls_agree_with_a_model mmap64_and_syscall",
    "leaks": """what_is_lost an_indirect_leak_names_the_stack_of_its_root the_report_names_the_function
        the_exiting_threads_frames_keep_their_blocks lost_objects_take_their_members_along""",
    "loading": "plugin_found_through_runpath c_host_with_a_cpp_plugin_that_unwinds",
    "waits": "cpp_wait",
}

for module, names in CHOSEN.items():
    for name in names.split():
        globals()[f"test_{name}"] = getattr(importlib.import_module(f"test_{module}"), f"test_{name}")


@pytest.fixture(scope="module")
def cross_build(module_box):
    return variants.aarch64(module_box)


@pytest.fixture
def box(tmp_path, cross_build):
    box = EmulatedBox(tmp_path)
    yield box
    box.close()


def test_a_function_with_several_versions_has_a_wrapper_for_each_or_none(box):
    assert_versions_are_glibc_s(box, crossed(LIBRARY), "aarch64-linux-gnu-gcc")
