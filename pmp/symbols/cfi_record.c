#include "symbols/cfi_record.h"

#include <dwarf.h>

enum { POINTER_FORMAT = 0x0f, LONGEST_AUGMENTATION = 8, LARGEST_CIE = 1024 };

int64_t cfi_signed_varint(Cursor *cursor)
{
    size_t left = cursor->left;
    uint64_t number = cursor_varint(cursor), bits = 7 * (left - cursor->left);
    uint64_t sign = bits && bits < 64 ? (uint64_t)1 << (bits - 1) : 0;
    return (int64_t)((number ^ sign) - sign);
}

Cursor cfi_take_block(Cursor *cursor, uint64_t size)
{
    const uint8_t *bytes = cursor_take(cursor, size);
    return cursor_over(bytes, bytes ? size : 0);
}

bool cfi_read_record(const CfiSection *section, uint64_t offset, CfiRecord *record)
{
    Cursor bytes = section->bytes;
    cursor_take(&bytes, offset);
    uint64_t length = cursor_unsigned(&bytes, 4);
    size_t id_size = length == UINT32_MAX ? 8 : 4;
    if (id_size == 8)
        length = cursor_unsigned(&bytes, 8);
    uint64_t id_offset = section->bytes.left - bytes.left;
    record->body = cfi_take_block(&bytes, length);
    record->next_offset = id_offset + length;
    int64_t id = cursor_signed(&record->body, id_size);
    record->is_cie = id == (section->is_eh_frame ? 0 : -1);
    record->cie_offset = section->is_eh_frame ? id_offset - (uint64_t)id : (uint64_t)id;
    return !record->body.overrun;
}

uint64_t cfi_take_pointer(Cursor *cursor, unsigned encoding, unsigned word_size)
{
    switch (encoding & POINTER_FORMAT) {
    case DW_EH_PE_absptr:
        return cursor_unsigned(cursor, word_size);
    case DW_EH_PE_udata4:
        return cursor_unsigned(cursor, 4);
    case DW_EH_PE_sdata4:
        return (uint64_t)cursor_signed(cursor, 4);
    case DW_EH_PE_udata8:
    case DW_EH_PE_sdata8:
        return cursor_unsigned(cursor, 8);
    default:
        cursor_take(cursor, SIZE_MAX);
        return 0;
    }
}

static bool read_cie(const CfiSection *section, uint64_t offset, Cie *cie)
{
    CfiRecord record;
    if (!cfi_read_record(section, offset, &record) || !record.is_cie)
        return false;
    /* Damaged numbers could run on through a huge record, for each FDE that refers to it. */
    if (record.body.left > LARGEST_CIE)
        return false;
    Cursor *body = &record.body;
    uint64_t version = cursor_unsigned(body, 1);
    char letters[LONGEST_AUGMENTATION + 1] = "";
    for (size_t i = 0; (letters[i] = (char)cursor_unsigned(body, 1)); i++)
        if (i == LONGEST_AUGMENTATION)
            return false;
    cursor_take(body, version >= 4 ? 2 : 0); /* the sizes of addresses and segments */
    cie->code_unit = cursor_varint(body);
    cie->data_unit = (uint64_t)cfi_signed_varint(body);
    cie->return_column = version == 1 ? cursor_unsigned(body, 1) : cursor_varint(body);
    cie->encoding = DW_EH_PE_absptr;
    cie->is_augmented = letters[0] == 'z';
    Cursor data = cfi_take_block(body, cie->is_augmented ? cursor_varint(body) : 0);
    for (const char *letter = letters; *letter; letter++) {
        if (*letter != 'L' && *letter != 'P' && *letter != 'R')
            continue;
        unsigned encoding = (unsigned)cursor_unsigned(&data, 1);
        if (*letter == 'R')
            cie->encoding = encoding;
        else if (*letter == 'P')
            cfi_take_pointer(&data, encoding, section->word_size);
    }
    cie->program = *body;
    return !body->overrun && !data.overrun && (cie->is_augmented || !letters[0]);
}

bool cfi_read_fde(const CfiSection *section, uint64_t offset, CfiRecord *fde, Cie *cie)
{
    return cfi_read_record(section, offset, fde) && !fde->is_cie && read_cie(section, fde->cie_offset, cie);
}
