#include "tests/fuzz/check.h"

#include "analyzer/check/formats.h"
#include "tests/fuzz/fuzz.h"

/* With ' for ". */
static const char profile_text[] =
    "{'format':'libprof','version':1,'processes':[{'id':'1','run':'1','program':'growing',"
    "'leak_scan':{'status':'done'},'ending':{'kind':'exit'},'settings':{'events':['heap','leaks','mmap','locks','"
    "blocking']},"
    "'modules':[{'path':'/gone/growing','build_id':'00'}],'threads':[{'tid':1,'name':'sender'}],"
    "'frames':['[unknown]',[0,16],[0,32],[0,48],'malloc'],'stacks':[[-1,0],[-1,1],[1,2],[2,4],[1,3],[4,4]],"
    "'heap':{'columns':['thread','stack','alloc_count','alloc_bytes','peak_bytes'],"
    "'rows':[[0,3,2000,2000000,2000000],[0,5,20,1280,0]]},"
    "'leaks':{'columns':['thread','stack','root','count','bytes'],'rows':[[0,5,-1,20,1280],[0,3,5,1,1000]]},"
    "'names':{'strings':['main','load_rows','lose_blocks','growing.c'],"
    "'frames':{'columns':['frame','function','full_name','file','line','named'],"
    "'rows':[[1,0,0,3,80,1],[2,1,1,3,19,1],[3,2,2,3,37,1]]}}}]}";

struct profile *fuzz_check_profile(void) {
    g_autofree char *text = g_strdelimit(g_strdup(profile_text), "'", '"');
    struct profile *profile = fuzz_read_profile(text, sizeof(profile_text) - 1, "profile.json");
    g_assert_nonnull(profile);
    return profile;
}

void fuzz_check_report(const struct verdict *verdict) {
    for (const struct check_format *format = check_formats; format->name; format++) {
        g_autofree char *text = NULL;
        size_t size = 0;
        FILE *out = open_memstream(&text, &size);
        format->render(verdict, out);
        fclose(out);
        g_assert_true(size > 1);
        fuzz_check_printable(format->name, text, size);
    }
}
