package org.demarcate;

import ij.gui.Roi;
import ij.io.RoiDecoder;
import ij.io.RoiEncoder;
import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.charset.StandardCharsets;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;

/**
 * What crosses between Java and Python: fields by their names, as a MessagePack map. Plain ImageJ
 * has no library for that format. demarcate/imagej/host.py says which messages there are.
 */
final class Message {
    private final Map<String, Object> fields = new LinkedHashMap<>();

    /** Takes a name and its value, the next name and its value, and so on. */
    Message(Object... pairs) {
        put(pairs);
    }

    Message put(Object... pairs) {
        for (int i = 0; i < pairs.length; i += 2) fields.put((String) pairs[i], pairs[i + 1]);
        return this;
    }

    Set<String> names() {
        return fields.keySet();
    }

    boolean has(String name) {
        return fields.get(name) != null;
    }

    /** A String, Boolean, byte[], List or Message, or null. */
    @SuppressWarnings("unchecked")
    <T> T get(String name) {
        return (T) fields.get(name);
    }

    String text(String name) {
        return get(name);
    }

    boolean flag(String name) {
        return Boolean.TRUE.equals(fields.get(name));
    }

    double number(String name) {
        return ((Number) fields.get(name)).doubleValue();
    }

    int integer(String name) {
        return (int) number(name);
    }

    List<Message> messages(String name) {
        return get(name);
    }

    String[] texts(String name) {
        return this.<List<String>>get(name).toArray(new String[0]);
    }

    int[] integers(String name) {
        return this.<List<Number>>get(name).stream().mapToInt(Number::intValue).toArray();
    }

    /** A table's column comes as the bytes of its doubles. */
    double[] numbers(String name) {
        byte[] data = get(name);
        double[] values = new double[data.length / Double.BYTES];
        ByteBuffer.wrap(data).asDoubleBuffer().get(values);
        return values;
    }

    /** ROIs travel in ImageJ's own encoding. */
    Roi roi(String name) {
        return RoiDecoder.openFromByteArray(get(name));
    }

    List<Roi> rois(String name) {
        List<Roi> rois = new ArrayList<>();
        for (byte[] data : this.<List<byte[]>>get(name)) rois.add(RoiDecoder.openFromByteArray(data));
        return rois;
    }

    byte[] encode() {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        try {
            write(this, new DataOutputStream(bytes));
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
        return bytes.toByteArray();
    }

    /** Each kind of value takes the longest of its forms, which holds any. */
    private static void write(Object value, DataOutputStream out) throws IOException {
        if (value == null) {
            out.write(0xc0);
        } else if (value instanceof Boolean) {
            out.write((Boolean) value ? 0xc3 : 0xc2);
        } else if (value instanceof Integer || value instanceof Long) {
            out.write(0xd3);
            out.writeLong(((Number) value).longValue());
        } else if (value instanceof Double) {
            out.write(0xcb);
            out.writeDouble((Double) value);
        } else if (value instanceof byte[]) {
            begin(0xc6, ((byte[]) value).length, out);
            out.write((byte[]) value);
        } else if (value instanceof Roi) {
            write(RoiEncoder.saveAsByteArray((Roi) value), out);
        } else if (value instanceof Object[]) {
            write(Arrays.asList((Object[]) value), out);
        } else if (value instanceof List) {
            begin(0xdd, ((List<?>) value).size(), out);
            for (Object item : (List<?>) value) write(item, out);
        } else if (value instanceof Message) {
            begin(0xdf, ((Message) value).fields.size(), out);
            for (Map.Entry<String, Object> field : ((Message) value).fields.entrySet()) {
                write(field.getKey(), out);
                write(field.getValue(), out);
            }
        } else {
            byte[] text = ((String) value).getBytes(StandardCharsets.UTF_8);
            begin(0xdb, text.length, out);
            out.write(text);
        }
    }

    private static void begin(int form, int number, DataOutputStream out) throws IOException {
        out.write(form);
        out.writeInt(number);
    }

    static Message decode(byte[] data) {
        return (Message) read(ByteBuffer.wrap(data));
    }

    /** Python chooses the shortest form. Neighbouring forms differ in the width of their number. */
    private static Object read(ByteBuffer in) {
        int form = in.get() & 0xff;
        if (form < 0x80 || form >= 0xe0) return (long) (byte) form;
        if (form < 0x90) return readMap(in, form - 0x80);
        if (form < 0xa0) return readList(in, form - 0x90);
        if (form < 0xc0) return readText(in, form - 0xa0);
        switch (form) {
            case 0xc0: return null;
            case 0xc2: case 0xc3: return form == 0xc3;
            case 0xc4: case 0xc5: case 0xc6: return readBytes(in, unsigned(in, 1 << form - 0xc4));
            case 0xcb: return in.getDouble();
            case 0xcc: case 0xcd: case 0xce: case 0xcf: return unsigned(in, 1 << form - 0xcc);
            case 0xd0: return (long) in.get();
            case 0xd1: return (long) in.getShort();
            case 0xd2: return (long) in.getInt();
            case 0xd3: return in.getLong();
            case 0xd9: case 0xda: case 0xdb: return readText(in, unsigned(in, 1 << form - 0xd9));
            case 0xdc: case 0xdd: return readList(in, unsigned(in, 2 << form - 0xdc));
            case 0xde: case 0xdf: return readMap(in, unsigned(in, 2 << form - 0xde));
            default: throw new Failure("A message from Python is damaged. " + Installation.REMEDY);
        }
    }

    private static long unsigned(ByteBuffer in, int width) {
        long number = 0;
        for (int i = 0; i < width; i++) number = number << 8 | in.get() & 0xff;
        return number;
    }

    private static byte[] readBytes(ByteBuffer in, long size) {
        byte[] data = new byte[(int) size];
        in.get(data);
        return data;
    }

    private static String readText(ByteBuffer in, long size) {
        return new String(readBytes(in, size), StandardCharsets.UTF_8);
    }

    private static List<Object> readList(ByteBuffer in, long size) {
        List<Object> items = new ArrayList<>();
        while (items.size() < size) items.add(read(in));
        return items;
    }

    private static Message readMap(ByteBuffer in, long size) {
        Message map = new Message();
        for (int i = 0; i < size; i++) map.put(read(in), read(in));
        return map;
    }
}
