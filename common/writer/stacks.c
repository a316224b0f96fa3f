/* The profile's modules, frames and stacks. */
#include "common/text.h"
#include "common/writer/parts.h"

void render_count_stacks(struct render *render) {
    /* In this order, since a stack is made after its frame, and a frame after its module. */
    uint32_t stacks = __atomic_load_n(&render->header->stack_count, __ATOMIC_ACQUIRE);
    uint32_t frames = __atomic_load_n(&render->header->frame_count, __ATOMIC_ACQUIRE);
    uint32_t stack_room = 0;
    uint32_t frame_room = 0;
    render->module_count = 0;
    LEDGER_EACH (render->view, RECORD_STACKS, const struct ledger_stacks, record)
        stack_room += LEDGER_STACKS_PER_RECORD;
    LEDGER_EACH (render->view, RECORD_FRAMES, const struct ledger_frames, record)
        frame_room += LEDGER_FRAMES_PER_RECORD;
    LEDGER_EACH (render->view, RECORD_MODULE, const struct ledger_module, module)
        render->module_count++;
    render->stack_count = stacks < stack_room ? stacks : stack_room;
    render->frame_count = frames < frame_room ? frames : frame_room;
}

static void write_module(struct render *render, const struct ledger_module *module) {
    char hex[sizeof(module->build_id) * 2 + 1];
    struct text build_id = TEXT_OVER(hex);
    if (module->build_id_bytes <= sizeof(module->build_id))
        text_add_hex(&build_id, module->build_id, module->build_id_bytes);
    json_writer_open(&render->json, NULL, '{');
    render_text_at(render, "path", module->path);
    json_writer_string(&render->json, "build_id", hex);
    json_writer_number(&render->json, "size", render_amount(render, module->size));
    json_writer_number(&render->json, "mtime_ns", render_amount(render, module->mtime_ns));
    json_writer_close(&render->json, '}');
}

static void write_python_frame(struct render *render, uint64_t content) {
    json_writer_open(&render->json, NULL, '{');
    render_text_at(render, "function", (uint32_t)(content >> LEDGER_LINE_BITS >> LEDGER_REF_BITS));
    render_text_at(render, "file", (content >> LEDGER_LINE_BITS) % (1 << LEDGER_REF_BITS));
    json_writer_number(&render->json, "line", (int64_t)(content % (1 << LEDGER_LINE_BITS)));
    json_writer_close(&render->json, '}');
}

static void write_python(struct render *render) {
    const struct ledger_python *python = &render->header->python;
    if (python->module - FRAME_FIRST_MODULE >= render->module_count)
        return;
    json_writer_open(&render->json, "python", '{');
    json_writer_number(&render->json, "module", python->module - FRAME_FIRST_MODULE);
    json_writer_number(&render->json, "version", python->version);
    json_writer_bool(&render->json, "known", python->is_known);
    json_writer_close(&render->json, '}');
}

static void write_frame(struct render *render, const struct ledger_frame *frame) {
    if (frame->module == FRAME_PYTHON) {
        write_python_frame(render, frame->offset);
        return;
    }
    int64_t offset = render_amount(render, frame->offset);
    if (frame->module == FRAME_JIT)
        JSON_WRITER_ROW(&render->json, -1, offset, render_time_ns(render, frame->seen_ns));
    else if (frame->module == FRAME_LABEL && ledger_view_text(render->view, (uint32_t)offset).length > 0)
        render_text_at(render, NULL, (uint32_t)offset);
    else if (frame->module - FRAME_FIRST_MODULE < render->module_count)
        JSON_WRITER_ROW(&render->json, frame->module - FRAME_FIRST_MODULE, offset);
    else
        json_writer_string(&render->json, NULL, "[unknown]");
}

void render_stacks(struct render *render) {
    struct json_writer *json = &render->json;
    json_writer_open(json, "modules", '[');
    LEDGER_EACH (render->view, RECORD_MODULE, const struct ledger_module, module)
        write_module(render, module);
    json_writer_close(json, ']');

    write_python(render);

    json_writer_open(json, "jit_files", '[');
    LEDGER_EACH (render->view, RECORD_JIT_FILE, const struct ledger_jit_file, file)
        render_text_at(render, NULL, file->path);
    json_writer_close(json, ']');

    /* Frame 0 and stack 0 stand even when the ledger is cut off before them. */
    json_writer_open(json, "frames", '[');
    json_writer_string(json, NULL, "[unknown]");
    uint32_t id = 1;
    LEDGER_EACH (render->view, RECORD_FRAMES, const struct ledger_frames, record)
        for (uint32_t i = id % LEDGER_FRAMES_PER_RECORD; i < LEDGER_FRAMES_PER_RECORD && id < render->frame_count;
             i++, id++)
            write_frame(render, &record->frames[i]);
    uint32_t roots = 0;
    LEDGER_EACH (render->view, RECORD_RETAINER, const struct ledger_retainer, root)
        if (root->global.module && roots < render->root_count && ++roots)
            write_frame(render, &root->global);
    for (; roots < render->root_count; roots++) /* another scan has begun meanwhile */
        json_writer_string(json, NULL, "[unknown]");
    json_writer_close(json, ']');

    json_writer_open(json, "stacks", '[');
    JSON_WRITER_ROW(json, -1, MARKER_UNKNOWN);
    id = 1;
    LEDGER_EACH (render->view, RECORD_STACKS, const struct ledger_stacks, record) {
        for (uint32_t i = id % LEDGER_STACKS_PER_RECORD; i < LEDGER_STACKS_PER_RECORD && id < render->stack_count;
             i++, id++) {
            uint32_t parent = record->stacks[i].parent;
            uint32_t frame = record->stacks[i].frame;
            JSON_WRITER_ROW(json, parent != MARKER_UNKNOWN && parent < id ? (int64_t)parent : -1,
                            frame < render->frame_count ? frame : MARKER_UNKNOWN);
        }
    }
    json_writer_close(json, ']');
}
